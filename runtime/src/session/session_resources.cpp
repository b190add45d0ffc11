#include "session/session_resources.hpp"

#include <fcntl.h>

#include <tenter/io/files.hpp>
#include <tenter/io/text.hpp>

#include "async/blocking.hpp"
#include "log/log.hpp"
#include "rules/permission_rule.hpp"
#include "session/session.hpp"
#include "session/transcript.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_trace_characters = 1000;

}  // namespace

Task<> SessionResources::write_transcript(std::filesystem::path file) {
  const Semaphore::Permit permit = co_await writing_.acquire();
  if (!session_) co_return;
  const History history = session_->state().history;
  const bool continues = file == transcript_;
  if (continues && written_ == history.size()) co_return;

  const std::size_t first = continues ? written_ : 0;
  const std::vector fresh(history.begin() + static_cast<std::ptrdiff_t>(first), history.end());
  transcript_.clear();  // After a failure it is written anew.
  co_await blocking([&] {
    const std::string rows = transcript_rows(*this, first, fresh);
    std::string_view unwritten = rows;
    open_private_file(file, continues ? O_APPEND : O_TRUNC).write_all(unwritten);
  });
  transcript_ = std::move(file);
  written_ = first + fresh.size();
}

std::filesystem::path SessionResources::signing_key_file() const {
  return session_ ? session_->store()->signing_key_file() : std::filesystem::path{};
}

void SessionResources::tell_model(std::string_view text) {
  if (text.empty()) return;
  const std::size_t pending = session_ ? session_->state().notes.size() : 0;
  if (pending + text.size() > SessionState::max_note_bytes) {
    log_warning("hooks have over 1 MiB of context for one step, so some is dropped; add less");
    return;
  }
  add(record::Noted{to_utf8(std::string{text})});
}

void SessionResources::set_value(std::string_view key, json::value value) {
  if (lineage) return root().set_value(key, std::move(value));
  const json::value* present = values().if_contains(key);
  if (present ? *present == value : value.is_null()) return;
  if (dry_run_changes_) (*dry_run_changes_)[key] = value;
  if (&values() == &values_) {
    values_.erase(key);
    if (!value.is_null()) values_[key] = value;
  }
  add(record::Stored{std::string{key}, std::move(value)});
}

const json::object& SessionResources::values() const {
  if (lineage) return root().values();
  return session_ && !dry_run_changes_ ? session_->state().values : values_;
}

void SessionResources::begin_run() {
  slow_hooks.clear();
  if (host_questions) host_questions->refusals.clear();
}

void SessionResources::begin_dry_run() {
  values_ = values();
  dry_run_changes_.emplace();
}

json::object SessionResources::end_dry_run() {
  values_ = {};
  return std::exchange(dry_run_changes_, std::nullopt).value_or(json::object{});
}

void SessionResources::report_hook(const HookReport& report) {
  const bool is_silent = report.verdict == "proceed" || report.verdict == "keep";
  const Invocation* call = report.call;
  if (!is_silent || !report.notice.empty()) {
    add(call ? record::Hooked{trace_of(report), call->step(), call->call_id(), call->tool()}
             : record::Hooked{trace_of(report)});
  }
  publish(report, call);
}

std::shared_ptr<ShadowStore> SessionResources::shadow_store() {
  return nullptr;
}

void SessionResources::attach(Session& session) {
  session_ = &session;
  const SessionState& state = session.state();
  values_ = {};
  for (const auto& [path, file] : state.seen_files) seen_files.restore({file});
  granted_rules.clear();
  grant(state.granted_rules);
}

void SessionResources::detach(std::vector<Record> unsaved) {
  values_ = std::exchange(session_, nullptr)->state().values;
  for (Record& record : unsaved) {
    if (take_late_record && record.can_come_late()) take_late_record(std::move(record));
  }
}

void SessionResources::grant(std::span<const std::string> rules) {
  auto all = granted_rules;  // A bad rule leaves them as they were.
  for (const std::string& rule : rules) all.push_back(std::make_shared<const PermissionRule>(rule));
  granted_rules = std::move(all);
}

bool SessionResources::is_hosted() const {
  return static_cast<const SessionResources&>(root()).take_late_record != nullptr;
}

HookTrace SessionResources::trace_of(const HookReport& report) const {
  // Tenants read what is stored, and a hook's error may quote the operator's commands and secrets.
  const bool is_private = is_hosted() && !report.error.empty() && !report.timed_out;
  return {
      std::string{report.name},
      report.timing,
      std::string{report.verdict},
      report.duration,
      is_private ? "the operator's log has the cause" : preview(report.error, max_trace_characters),
      preview(report.notice, max_trace_characters)};
}

void SessionResources::publish(const HookReport& report, const Invocation* call) {
  try {
    if (host_listener) host_listener(report);
    if (run_listener) run_listener(report, call);
  } catch (...) {
    log_error("a hook observer threw: {}", printable_line(current_exception_text()));
  }
  if (report.halt)
    add(record::Halted{std::string{report.name}, to_utf8(std::string{*report.halt})});
}

void SessionResources::add(Record::Body body) {
  if (dry_run_changes_) return;
  if (session_) {
    session_->add(std::move(body));
  } else if (take_late_record) {
    take_late_record({std::move(body)});
  }
}

}  // namespace tenter
