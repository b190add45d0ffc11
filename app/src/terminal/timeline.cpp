#include "terminal/timeline.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/text.hpp>

#include "audit/wording.hpp"
#include "terminal/progress.hpp"

namespace tenter::app {
namespace {

using namespace std::chrono_literals;
using Kind = AuditNote::Kind;

constexpr std::size_t max_listed_changes = 10;

std::string_view label_of(Kind kind) {
  switch (kind) {
    case Kind::prompt:
      return "prompt";
    case Kind::reply:
      return "model";
    case Kind::run_finished:
      return "run";
    case Kind::not_undoable:
      return "not undoable";
    case Kind::undone:
      return "user";
    case Kind::hook:
      return "hook";
    case Kind::compacted:
      return "compacted";
    case Kind::forked:
      return "forked";
    case Kind::deleted:
      break;
  }
  return "deleted";
}

std::string_view label_of(Timing timing) {
  if (timing == Timing::before_tool) return "before";
  if (timing == Timing::before_connect) return "connect";
  if (timing == Timing::before_apply) return "apply";
  return timing == Timing::after_tool ? "after" : "approval";
}

class Timeline {
 public:
  explicit Timeline(bool full) : full_{full} {}

  void show(const AuditNote& note) {
    if (note.kind == Kind::reply && note.text.empty()) return;
    headline(note.timestamp, note.kind == Kind::reply ? note.step : 0,
             fmt::format("{} {}", out_.paint(Colour::bold, std::string{label_of(note.kind)} + ':'),
                         shown(note.text)));
  }

  void show(const AuditEntry& call) {
    std::string mark = "● ";
    if (const auto& origin = call.origin) {
      mark = fmt::format("{:{}}↳ {} ({}) ", "", 2 * origin->depth, excerpt(origin->agent),
                         call.session_id.substr(call.session_id.rfind('-') + 1));
    }
    headline(call.timestamp, call.root_step(),
             out_.paint(Colour::cyan, mark + excerpt(call.tool)) + ' ' + subject_of(call.args));
    std::string verdict = out_.paint(colour_of(call.outcome), to_string(call.outcome));
    if (call.duration > 0ns) verdict += " in " + short_duration(call.duration);
    if (!call.decided_by.empty()) verdict += ", decided by " + excerpt(call.decided_by);
    if (call.step_undone) verdict += "; its step was undone";
    detail("outcome", verdict);
    if (call.requested_args) detail("asked", shown(json::serialize(*call.requested_args)));
    if (call.requested_args || full_) detail("args", shown(json::serialize(call.args)));
    for (const HookTrace& hook : call.hooks) {
      // The reason of a hook that decides is in the result.
      const std::string& why = hook.shadow && hook.error.empty() ? hook.reason : hook.error;
      detail(label_of(hook.timing),
             fmt::format("{}: {} ({}){}{}", excerpt(hook.name), excerpt(verdict_text(hook)),
                         fine_duration(hook.duration), why.empty() ? "" : " ", shown(why)));
      if (hook.shadow && !hook.notice.empty()) detail("", shown(hook.notice));
    }
    for (const AuditApproval& approval : call.approvals) show(approval);
    for (const AuditConnection& connection : call.connections) show(connection);
    detail("result", shown(call.result));
    list("changed", call.changed, call.changed_total.value_or(call.changed.size()));
    list("rejected", call.rejected, call.rejected.size());
  }

 private:
  void show(const AuditApproval& approval) {
    std::string answer = "not answered";
    if (approval.decided_by)
      answer = (approval.allowed ? "allowed by " : "denied by ") + excerpt(*approval.decided_by);
    detail("approval",
           fmt::format("{}: {}{}{}", approval.kind, answer,
                       approval.reason.empty() ? "" : "; asked: ", shown(approval.reason)));
  }

  void show(const AuditConnection& to) {
    const std::string place = printable_line(fmt::format("{} port {}", to.host, to.port));
    if (to.is_undecided()) return detail("wanted", place + ", with no decision on record");
    detail(to.allowed ? "reached" : "refused",
           place + ", decided by " + printable_line(to.decided_by));
  }

  [[nodiscard]] std::string shown(std::string_view text) const {
    // The bar keeps a tool's lines from passing for the timeline's own.
    return full_ ? boost::algorithm::replace_all_copy(printable(text), "\n",
                                                      fmt::format("\n{:28}| ", ""))
                 : excerpt(text);
  }

  void headline(const std::string& timestamp, int step, std::string_view text) {
    if (const std::string day = timestamp.substr(0, 10); day != day_) {
      out_.write(out_.paint(Colour::dim, day + " (UTC)") + '\n');
      day_ = day;
    }
    out_.write(fmt::format("{}  {:<9}{}\n", out_.paint(Colour::dim, timestamp.substr(11, 8)),
                           step > 0 ? fmt::format("step {}", step) : "", text));
  }

  void list(std::string_view label, std::span<const std::string> paths, std::size_t total) {
    if (paths.empty()) return;
    if (!full_) paths = paths.first(std::min(paths.size(), max_listed_changes));
    detail(label,
           printable_line(fmt::to_string(fmt::join(paths, ", "))) +
               (paths.size() < total ? fmt::format(" and {} more", total - paths.size()) : ""));
  }

  void detail(std::string_view label, std::string_view text) {
    out_.write(
        fmt::format("{:21}{}{}\n", "", out_.paint(Colour::dim, fmt::format("{:<9}", label)), text));
  }

  Screen& out_ = Screen::out();
  bool full_;
  std::string day_;
};

/// Within a step, a run can stop to wait, and a call of that step then ends later.
bool precedes(const AuditEntry& call, const AuditNote& note) {
  if (call.root_step() != note.step) return call.root_step() < note.step;
  return note.kind != Kind::reply && call.timestamp <= note.timestamp;
}

}  // namespace

void print_timeline(const SessionSummary& session, const AuditTrail& trail, bool full) {
  Screen::out().write(fmt::format("Session {} in {}: {}\n", printable_line(session.session_id),
                                  printable_line(session.workspace),
                                  printable_line(session.status)));
  Timeline timeline{full};
  auto call = trail.calls.begin();
  for (const AuditNote& note : trail.notes) {
    for (; call != trail.calls.end() && precedes(*call, note); ++call) timeline.show(*call);
    timeline.show(note);
  }
  for (; call != trail.calls.end(); ++call) timeline.show(*call);
}

void print_found_calls(const std::vector<FoundCall>& calls, bool full, const std::string& hook) {
  const auto is_routine = [&](const HookTrace& run) {
    return !full && (run.verdict == "proceed" || run.verdict == "keep") && run.error.empty() &&
           run.name != hook;
  };
  Screen& out = Screen::out();
  std::optional<Timeline> timeline;
  for (const SessionSummary* last = nullptr; const auto& [found, session, tenant] : calls) {
    if (!last || last->session_id != session.session_id) {
      out.write(
          fmt::format("{}{}{} in {}: {}\n", last ? "\n" : "",
                      out.paint(Colour::bold, "Session " + printable_line(session.session_id)),
                      tenant.empty() ? "" : " of the tenant " + printable_line(tenant),
                      printable_line(session.workspace), excerpt(session.title)));
      timeline.emplace(full);
    }
    last = &session;
    AuditEntry call = found;
    std::erase_if(call.hooks, is_routine);
    timeline->show(call);
  }
}

}  // namespace tenter::app
