#include "session/session.hpp"

#include <algorithm>

#include <tenter/io/random.hpp>
#include <tenter/io/text.hpp>

#include "text/exception_text.hpp"
#include "text/slices.hpp"
#include "text/utf8.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_metadata_bytes = 4096;
/// Whoever reads a session holds them all.
constexpr std::size_t max_image_bytes = std::size_t{128} << 20U;

std::unique_ptr<SessionState> state_after(const Record& record) {
  auto state = std::make_unique<SessionState>();
  state->apply(record);
  return state;
}

}  // namespace

std::string new_session_id() {
  return random_id(20);
}

record::Opened opening_of(std::string workspace, std::string tenant, Metadata metadata) {
  const auto fits = [](const auto& entry) {
    const auto& [key, value] = entry;
    return key.size() + value.size() <= max_metadata_bytes && is_utf8(key) && is_utf8(value);
  };
  if (metadata.size() > SessionOptions::max_metadata_keys || !std::ranges::all_of(metadata, fits)) {
    throw std::invalid_argument{
        "a session's metadata has at most 64 keys, each with its value at most 4,096 bytes of "
        "UTF-8; keep the rest elsewhere, under an id"};
  }
  return {std::move(workspace), std::move(tenant), std::move(metadata)};
}

void require_few_images(std::size_t count) {
  if (count > max_images_per_message)
    throw std::invalid_argument{"a message has at most 20 images; send the others in another"};
}

Session::Session(std::shared_ptr<JournalStore> store, record::Opened opened)
    : Session{new_session_id(), std::move(store), 0, state_after({opened})} {
  unsaved_.push_back({std::move(opened)});
}

Session::Session(std::string id, std::shared_ptr<JournalStore> store, std::int64_t stored,
                 std::unique_ptr<SessionState> state)
    : own_state_{std::move(state)},
      state_{own_state_.get()},
      store_{std::move(store)},
      stored_{stored} {
  resources_->id = std::move(id);
  resources_->workspace = state_->opened.workspace;
  resources_->tenant = state_->opened.tenant;
  resources_->metadata = state_->opened.metadata;
  resources_->attach(*this);
}

Session::Session(Session& root, int child)
    : control{root.control},
      root_{root},
      state_{root.state().state_of(child)},
      store_{root.store_} {
  const auto kept = std::ranges::find(root.paused_children, child,
                                      [](const auto& one) { return one->lineage->number; });
  if (kept != root.paused_children.end()) {
    adopt(std::move(*kept));
    root.paused_children.erase(kept);
  } else {
    resources_->attach(*this);
  }
  const std::shared_ptr<SessionResources>& shared = root.resources_;
  resources_->id = child_session_id(root.id(), child);
  if (!resources_->lineage)
    resources_->lineage =
        std::make_unique<Lineage>(Lineage{shared, child, root.state().agent_of(child)});
  resources_->workspace = shared->workspace;
  resources_->tenant = shared->tenant;
  resources_->metadata = shared->metadata;
  resources_->shell_preamble = shared->shell_preamble;
  resources_->learnt_context = shared->learnt_context;
  resources_->hook_gate = shared->hook_gate;
  resources_->host_listener = shared->host_listener;
  resources_->take_late_record = [shared, child](Record record) {
    shared->add(nested_in(child, std::move(record.body)));
  };
}

Session::~Session() {
  if (stored_ > 0) store_->release(id());
  resources_->background.reset();
  if (!failure_.empty()) unsaved_.clear();
  resources_->detach(std::move(unsaved_));
}

Session::Use::Use(Session& session) : session_{session} {
  if (std::exchange(session.is_in_use_, true))
    throw std::logic_error{"this AgentState is in use during a run; let that end first"};
}

Session::Use::~Use() {
  session_.is_in_use_ = false;
}

void Session::add(Record::Body body) {
  root_.own_state_->apply(
      root_.unsaved_.emplace_back(Record{nested_in(number(), std::move(body))}));
}

void Session::add_images(Message& message, const Images& images) {
  for (const Image& image : images) {
    const bool has_room = root_.state_->image_bytes + image.size() <= max_image_bytes;
    if (has_room && !state_->find_image(image.digest())) root_.add(record::StoredImage{image});
    if (const Image* stored = state_->find_image(image.digest())) {
      message.images.push_back(*stored);
    } else {
      append_line(message.text,
                  "[An image is left out, because this session has its 128 MiB of images. Tell the "
                  "user, who can start a new session.]");
    }
  }
}

Task<bool> Session::commit() {
  return is_child() ? root_.commit_for_child() : commit_own();
}

/// A sibling's commit may have taken the child's records, and still be under way.
Task<bool> Session::commit_for_child() {
  const std::int64_t length = stored_ + std::ssize(unsaved_);
  co_await commit_own();
  while (failure_.empty() && settled_ < length) co_await commit_ended_.wait();
  co_return failure_.empty();  // NOLINT(bugprone-standalone-empty): blind to co_return
}

Task<bool> Session::commit_own() {
  if (failure_.empty() && !unsaved_.empty()) {
    // Overlapping calls commit side by side, so the numbers are taken before the wait.
    const std::int64_t expected = std::exchange(stored_, stored_ + std::ssize(unsaved_));
    const std::int64_t length = stored_;
    try {
      std::vector<Record> records = std::exchange(unsaved_, {});
      Task<> storing = control ? control->commit(expected, std::move(records))
                               : store_->append(id(), expected, std::move(records));
      co_await std::move(storing);
    } catch (...) {
      if (failure_.empty()) failure_ = current_exception_text();
    }
    settled_ = std::max(settled_, length);
    commit_ended_.notify_all();
  }
  co_return failure_.empty();  // NOLINT(bugprone-standalone-empty): blind to co_return
}

Task<> Session::commit_or_throw() {
  if (!co_await commit()) throw JournalError{JournalError::Kind::unusable, failure()};
}

void Session::adopt(std::shared_ptr<SessionResources> resources) {
  resources_ = std::move(resources);
  resources_->attach(*this);
}

RunResult Session::last_result() const {
  const record::RunFinished& ending = state_->ending.value();
  RunResult result{id(),          ending.status, {},
                   ending.steps,  ending.usage,  ending.error,
                   ending.reason, ending.output, control ? control->message : 0};
  if (ending.steps > 0 || (state_->is_answered && ending.status == RunStatus::completed)) {
    const auto& history = state_->history;
    result.text =
        (*std::ranges::find(history.rbegin(), history.rend(), Role::assistant, &Message::role))
            ->text;
  }
  return result;
}

void Session::answer(std::size_t index, const Approval& approval) {
  root_.answer({number(), state_, index}, approval);
}

void Session::answer(const TreeCall& call, const Approval& approval) {
  add(nested_in(call.child,
                record::Answered{call.index, approval.action() == Approval::Action::allow,
                                 approval.by(), approval.reason(), false, approval.denies_rest()}));
  // The parent would otherwise try the same itself.
  if (call.child != 0 && approval.action() == Approval::Action::deny &&
      !approval.reason().empty()) {
    resources_->tell_model(fmt::format("[A subagent's call of {} was declined: {}]",
                                       preview(call.request().name), approval.reason()));
  }
  if (approval.always()) grant_for(call.child, call.open().question.value().rules);
}

void Session::grant_for(int child, std::vector<std::string> rules) {
  if (rules.empty()) return;
  resources_->grant(rules);
  add(nested_in(child, record::Granted{std::move(rules)}));
}

void Session::add_prompt(std::string text, Images images) {
  is_prompt_checked = false;
  std::ranges::move(images, std::back_inserter(queued_images_));
  if (!queued_prompt_) queued_prompt_.emplace();
  append_paragraph(*queued_prompt_, to_utf8(std::move(text)));
}

void Session::brief(std::string source, std::string text) {
  std::erase_if(queued_briefings_, [&](const auto& queued) { return queued.first == source; });
  queued_briefings_.emplace_back(std::move(source), std::move(text));
}

std::vector<PinnedText> Session::briefings() const {
  const auto given = state_->window.briefings();
  std::vector<PinnedText> all{given.begin(), given.end()};
  for (const auto& [source, text] : queued_briefings_) all.push_back({source, text});
  return all;
}

bool Session::was_briefed(std::string_view source, std::string_view text) const {
  return std::ranges::any_of(briefings(), [&](const PinnedText& briefing) {
    return briefing.source == source && briefing.text == text;
  });
}

void Session::deliver_prompts() {
  if (!queued_prompt_ && state_->notices.empty() && state_->notes.empty() &&
      queued_briefings_.empty())
    return;
  // One message, because some chat templates refuse two from the user in a row.
  std::string text = state_->notices;
  std::vector<record::Part> parts;
  const auto add_pinned = [&](std::string_view source, std::string_view paragraph) {
    append_paragraph(text, paragraph);
    parts.push_back({std::string{source}, text.size() - paragraph.size(), paragraph.size()});
  };
  if (const auto prompt = std::exchange(queued_prompt_, std::nullopt))
    add_pinned(record::Part::from_user, *prompt);
  for (const auto& [source, briefing] : queued_briefings_) add_pinned(source, briefing);
  queued_briefings_.clear();
  append_paragraph(text, state_->notes);
  Message message{.text = std::move(text), .images = state_->notice_images};
  add_images(message, std::exchange(queued_images_, {}));
  add(record::Prompt{std::make_shared<const Message>(std::move(message)), std::move(parts)});
}

}  // namespace tenter
