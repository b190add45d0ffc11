#include "session/session.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/calls.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

constexpr std::string_view cut_off_advice =
    "Your reply reached the output limit in the middle of a tool call, so that call did not run. "
    "Make smaller calls, for example by writing a file in parts.";

void add_paragraph(std::string& text, std::string_view paragraph) {
  if (!text.empty() && !paragraph.empty()) text += "\n\n";
  text += paragraph;
}

}  // namespace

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
      co_await store_->append(id(), expected, std::exchange(unsaved_, {}));
    } catch (...) {
      if (failure_.empty()) failure_ = current_exception_text();
    }
  }
  co_return failure_.empty();  // NOLINT(bugprone-standalone-empty): blind to co_return
}

void Session::add_prompt(std::string text) {
  if (!queued_prompt_) queued_prompt_.emplace();
  add_paragraph(*queued_prompt_, to_utf8(std::move(text)));
}

void Session::deliver_prompts() {
  if (!queued_prompt_ && notices_.empty() && link_->notes.empty()) return;
  // One message, because some chat templates refuse two from the user in a row.
  std::string text = notices_;
  add_paragraph(text, std::exchange(queued_prompt_, std::nullopt).value_or(""));
  add_paragraph(text, std::exchange(link_->notes, {}));
  add(record::Prompt{
      std::make_shared<const Message>(Message{.role = Role::user, .text = std::move(text)})});
}

void Session::apply(const record::Opened& opened) {
  link_->workspace = opened.workspace;
}

void Session::apply(const record::Prompt& prompt) {
  remember(prompt.message);
  notices_.clear();
  ending_.reset();
  answered_ = false;
  undone_ = false;
}

void Session::apply(const record::RunStarted& /*started*/) {
  ending_.reset();
}

void Session::apply(const record::Replied& reply) {
  remember(reply.message);
  open_calls_.resize(reply.message->calls.size());
  ++step_;
  stop_ = reply.stop;
  answered_ = open_calls_.empty() && !reply.call_cut_off;
  if (reply.call_cut_off) add_paragraph(notices_, cut_off_advice);
}

void Session::apply(const record::Asked& asked) {
  const ToolCall& request = requested_call(asked.index);
  open_calls_.at(asked.index) = {
      .question = {{request.id, request.name, arguments_of(asked.args), asked.reason}}};
}

void Session::apply(const record::Answered& answered) {
  open_calls_.at(answered.index).answer = answered.allowed
                                              ? Approval::allow(answered.by)
                                              : Approval::deny(answered.reason, answered.by);
}

void Session::apply(const record::Intent& intent) {
  open_calls_.at(intent.index) = {.started_with = intent.trace.args};
}

void Session::apply(const record::Result& result) {
  open_calls_.at(result.index) = {.result = result.message};
  if (std::ranges::any_of(open_calls_, [](const OpenCall& call) { return !call.result; })) return;
  for (OpenCall& call : open_calls_) remember(std::move(call.result));
  open_calls_.clear();
}

void Session::apply(const record::RunFinished& finished) {
  ending_ = finished;
}

void Session::apply(const record::Undone& undone) {
  add_paragraph(notices_,
                fmt::format("[The user {}. Read those files again before you rely on them.]",
                            undone.summary));
  undone_ = true;
}

void Session::apply(const record::Deleted& /*deleted*/) const {
  throw JournalError{JournalError::Kind::not_found,
                     fmt::format("the session {} was deleted; start a new one", id())};
}

void Session::remember(MessagePtr message) {
  size_ += message->text.size();
  for (const ToolCall& call : message->calls) size_ += call.arguments.size();
  history_.push_back(std::move(message));
}

}  // namespace tenter
