#include "records/release_1.hpp"

#include <algorithm>

namespace tenter {
namespace {

Decider decider_of(const CallTrace& trace, Outcome outcome) {
  using enum Decider;
  const std::string& name = trace.decided_by;
  for (const Decider fixed : {validation, workspace, cancellation, journal}) {
    if (name == to_string(fixed)) return fixed;
  }
  if (name.starts_with("rule:")) return rule;
  if (name.starts_with("mode:")) return mode;
  // A hook that ended the run cancels calls that it never saw.
  const bool is_hook = outcome == Outcome::cancelled ||
                       std::ranges::count(trace.hooks.unpacked(), name, &HookTrace::name) > 0;
  return is_hook ? hook : approver;
}

void complete(CallTrace& trace, Outcome outcome, std::string_view result) {
  if (trace.decider != Decider::none || trace.decided_by.empty()) return;
  trace.decider = decider_of(trace, outcome);
  trace.needed_approval = trace.decider == Decider::approver ||
                          result.starts_with("Permission denied. The call needs approval");
}

}  // namespace

EndReason reason_for_status(std::string_view status) {
  using enum EndReason;
  for (const EndReason reason : {answered, unrecorded, cancelled, approval}) {
    if (to_string(status_of(reason)) == status) return reason;
  }
  return error;
}

void add_missing_facts(Record& record) {
  if (auto* intent = std::get_if<record::Intent>(&record.body)) {
    complete(intent->trace, Outcome::ok, {});
  } else if (auto* result = std::get_if<record::Result>(&record.body)) {
    complete(result->trace, result->outcome, result->message->text);
  } else if (auto* finished = std::get_if<record::RunFinished>(&record.body);
             finished && finished->reason == EndReason::unrecorded) {
    finished->reason = reason_for_status(to_string(finished->status));
  }
}

}  // namespace tenter
