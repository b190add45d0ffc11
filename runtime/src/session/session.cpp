#include "session/session.hpp"

#include <algorithm>

#include <boost/algorithm/string/case_conv.hpp>
#include <fmt/format.h>

#include "core/calls.hpp"
#include "core/standard_names.hpp"
#include "posix/random.hpp"
#include "text/exception_text.hpp"
#include "text/json_text.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

constexpr std::string_view cut_off_advice =
    "Your reply reached the output limit in the middle of a tool call, so that call did not run. "
    "Make smaller calls, for example by writing a file in parts.";

}  // namespace

std::string new_session_id() {
  return random_id(20);
}

std::string skill_source(std::string_view name) {
  return boost::to_lower_copy(fmt::format("skill {}", name));
}

Session::Session(std::string id, std::shared_ptr<JournalStore> store, std::int64_t stored)
    : store_{std::move(store)}, stored_{stored} {
  link_->id = std::move(id);
  link_->history = &history_;
}

Session::~Session() {
  link_->history = nullptr;
  if (stored_ > 0) store_->release(id());
}

void Session::replay(const Record& record) {
  std::visit([this](const auto& body) { apply(body); }, record.body);
}

void Session::add(Record::Body body) {
  replay(unsaved_.emplace_back(Record{std::move(body)}));
}

Task<bool> Session::commit() {
  if (failure_.empty() && !unsaved_.empty()) {
    // Overlapping calls commit side by side, so the numbers are taken before the wait.
    const std::int64_t expected = std::exchange(stored_, stored_ + std::ssize(unsaved_));
    try {
      std::vector<Record> records = std::exchange(unsaved_, {});
      Task<> storing = supervisor ? supervisor->commit(expected, std::move(records))
                                  : store_->append(id(), expected, std::move(records));
      co_await std::move(storing);
    } catch (...) {
      if (failure_.empty()) failure_ = current_exception_text();
    }
  }
  co_return failure_.empty();  // NOLINT(bugprone-standalone-empty): blind to co_return
}

Task<> Session::commit_or_throw() {
  if (!co_await commit()) throw JournalError{JournalError::Kind::unusable, failure_};
}

RunResult Session::last_result() const {
  const record::RunFinished& ending = ending_.value();
  RunResult result{id(), ending.status, {}, ending.steps, ending.usage, ending.error};
  if (ending.steps > 0 || (answered_ && ending.status == RunStatus::completed)) {
    result.text =
        (*std::ranges::find(history_.rbegin(), history_.rend(), Role::assistant, &Message::role))
            ->text;
  }
  return result;
}

void Session::answer(std::size_t index, const Approval& approval) {
  add(record::Answered{index, approval.action() == Approval::Action::allow, approval.by(),
                       approval.reason()});
}

void Session::add_prompt(std::string text) {
  if (!queued_prompt_) queued_prompt_.emplace();
  append_paragraph(*queued_prompt_, to_utf8(std::move(text)));
}

void Session::brief(std::string source, std::string text) {
  std::erase_if(queued_briefings_, [&](const auto& queued) { return queued.first == source; });
  queued_briefings_.emplace_back(std::move(source), std::move(text));
}

std::vector<Lasting> Session::briefings() const {
  std::vector<Lasting> all{window_.briefings().begin(), window_.briefings().end()};
  for (const auto& [source, text] : queued_briefings_) all.push_back({source, text});
  return all;
}

bool Session::was_briefed(std::string_view source, std::string_view text) const {
  return std::ranges::any_of(briefings(), [&](const Lasting& briefing) {
    return briefing.source == source && briefing.text == text;
  });
}

void Session::deliver_prompts() {
  if (!queued_prompt_ && notices_.empty() && link_->notes.empty() && queued_briefings_.empty())
    return;
  // One message, because some chat templates refuse two from the user in a row.
  std::string text = notices_;
  std::vector<record::Part> parts;
  const auto add_lasting = [&](std::string_view source, std::string_view paragraph) {
    append_paragraph(text, paragraph);
    parts.push_back({std::string{source}, text.size() - paragraph.size(), paragraph.size()});
  };
  if (const auto prompt = std::exchange(queued_prompt_, std::nullopt))
    add_lasting(record::Part::from_user, *prompt);
  for (const auto& [source, briefing] : queued_briefings_) add_lasting(source, briefing);
  queued_briefings_.clear();
  append_paragraph(text, std::exchange(link_->notes, {}));
  add(record::Prompt{
      std::make_shared<const Message>(Message{.role = Role::user, .text = std::move(text)}),
      std::move(parts)});
}

void Session::apply(const record::Opened& opened) {
  link_->workspace = opened.workspace;
}

void Session::apply(const record::Prompt& prompt) {
  remember(prompt.message);
  for (const auto& [source, start, size] : prompt.parts)
    window_.keep(source, std::string_view{prompt.message->text}.substr(start, size));
  notices_.clear();
  ending_.reset();
  answered_ = false;
  undone_ = false;
}

void Session::apply(const record::RunStarted& /*started*/) {
  ending_.reset();
}

void Session::apply(const record::Replied& reply) {
  if (reply.usage) window_.report(*reply.usage);
  remember(reply.message);
  open_calls_.resize(reply.message->calls.size());
  ++step_;
  ++unfinished_steps_;
  unfinished_usage_ += reply.usage.value_or(Usage{});
  stop_ = reply.stop;
  answered_ = open_calls_.empty() && !reply.call_cut_off && reply.stop != StopReason::paused;
  if (reply.call_cut_off) append_paragraph(notices_, cut_off_advice);
}

void Session::apply(const record::Asked& asked) {
  link_->seen_files.restore(asked.seen);
  const ToolCall& request = requested_call(asked.index);
  open_calls_.at(asked.index) = {.question = {{request.id, request.name, arguments_of(asked.args),
                                               asked.reason, asked.id, asked.diff}},
                                 .asked_paths = asked.paths};
}

void Session::apply(const record::Answered& answered) {
  open_calls_.at(answered.index).answer = answered.allowed
                                              ? Approval::allow(answered.by, answered.reason)
                                              : Approval::deny(answered.reason, answered.by);
}

void Session::apply(const record::Intent& intent) {
  open_calls_.at(intent.index) = {.started_with = intent.trace.args};
}

void Session::apply(const record::Result& result) {
  link_->seen_files.restore(result.seen);
  open_calls_.at(result.index) = {.result = result.message};
  if (std::ranges::any_of(open_calls_, [](const OpenCall& call) { return !call.result; })) return;
  const Message& reply = *history_.back();
  for (std::size_t i = 0; i < open_calls_.size(); ++i) {
    const Message& answer = *open_calls_[i].result;
    remember(std::move(open_calls_[i].result));
    if (reply.calls[i].name == skill_tool && !answer.is_error)
      window_.keep(skill_source(string_in(arguments_of(reply.calls[i].arguments), "name")),
                   answer.text);
  }
  open_calls_.clear();
}

void Session::apply(const record::RunFinished& finished) {
  ending_ = finished;
  const bool goes_on = finished.status == RunStatus::waiting;
  unfinished_steps_ = goes_on ? finished.steps : 0;
  unfinished_usage_ = goes_on ? finished.usage : Usage{};
}

void Session::apply(const record::Undone& undone) {
  append_paragraph(notices_,
                   fmt::format("[The user {}. Read those files again before you rely on them.]",
                               undone.summary));
  undone_ = true;
}

void Session::apply(const record::Deleted& /*deleted*/) const {
  throw JournalError{JournalError::Kind::not_found,
                     fmt::format("the session {} was deleted; start a new one", id())};
}

void Session::remember(MessagePtr message) {
  history_.push_back(std::move(message));
  window_.extend();
}

}  // namespace tenter
