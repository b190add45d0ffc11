#include "audit/trail.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/io/time_text.hpp>

#include "audit/call_filter.hpp"
#include "audit/undone_steps.hpp"
#include "audit/wording.hpp"
#include "core/calls.hpp"
#include "records/approval_kind.hpp"

namespace tenter {
namespace {

using Kind = AuditNote::Kind;

struct Call {
  enum class Stage { requested, waiting, started, finished };

  AuditEntry entry;
  WallTime time;
  Stage stage = Stage::requested;
  std::vector<std::string> redacted_rules;
  /// The child session that it started, or 0; and that one's subagent.
  int child = 0;
  std::string agent;
  /// As in `PlacedCall`.
  int made_by = 0;
  std::size_t index = 0;
  /// If the entry has exact arguments: the first and the latest without their secrets.
  std::vector<json::object> redacted_args;

  [[nodiscard]] std::array<const json::object*, 2> shown_args() const {
    if (!redacted_args.empty()) return {&redacted_args.front(), &redacted_args.back()};
    return {entry.requested_args ? &*entry.requested_args : &entry.args, &entry.args};
  }
};

struct SessionHookRun {
  AuditSessionHook entry;
  WallTime time;
};

class TrailBuilder {
 public:
  TrailBuilder(const std::string& root, int child, bool exact_args)
      : session_{child_session_id(root, child)}, child_{child}, exact_args_{exact_args} {}

  [[nodiscard]] int step() const { return step_; }
  /// The next reply starts this step.
  void skip_to(int step) { step_ = step - 1; }

  void add(const Record& record) {
    time_ = record.time;
    std::visit([this](const auto& body) { on(body); }, record.body);
  }

  std::vector<Call> calls;
  std::vector<AuditNote> notes;
  std::vector<SessionHookRun> session_hooks;

 private:
  void on(const auto& /*other*/) {}
  void on(const record::Prompt& prompt) {
    std::string text = prompt.message->text;
    for (const Image& image : prompt.message->images)
      append_line(text,
                  fmt::format("[An image: {}, SHA-256 {}]", to_string(image), image.digest()));
    note(Kind::prompt, std::move(text));
  }
  void on(const record::Intent& intent) {
    advance(intent.index, intent.wait_id.empty() ? Call::Stage::started : Call::Stage::waiting,
            intent.trace);
    call_at(intent.index).child = intent.child.value_or(0);
    call_at(intent.index).agent = intent.agent;
  }
  void on(const record::Undone& undone) { note(Kind::undone, undone.summary); }

  void on(const record::Asked& asked) {
    Call& call = call_at(asked.index);
    if (!asked.is_live) call.stage = Call::Stage::waiting;
    if (!exact_args_) call.redacted_rules = asked.redacted_rules;
    AuditEntry& entry = call.entry;
    std::ranges::move(asked.hooks.unpacked(), std::back_inserter(entry.hooks));
    entry.approvals.push_back({std::string{approval_kind(asked, entry.tool)}, asked.reason});
  }

  void on(const record::Answered& answered) {
    last_answered_ = first_of_step_ + answered.index;
    std::vector<AuditApproval>& approvals = call_at(answered.index).entry.approvals;
    // A denial that release 1.0.0 got at once has no question on record.
    if (approvals.empty()) approvals.push_back({"call"});
    approvals.back().allowed = answered.allowed;
    approvals.back().decided_by = answered.by;
  }

  void on(const record::Granted& granted) {
    if (!last_answered_) return;
    Call& call = calls.at(*std::exchange(last_answered_, std::nullopt));
    call.entry.granted = call.redacted_rules.empty() ? granted.rules : call.redacted_rules;
  }

  void on(const record::Replied& reply) {
    if (reply.by_user) note(Kind::prompt, reply.message->text);
    ++step_;
    last_answered_.reset();
    first_of_step_ = calls.size();
    if (!reply.by_user) note(Kind::reply, reply.message->text);
    for (std::size_t index = 0; const ToolCall& request : reply.message->calls) {
      calls.push_back(
          {.entry = {{.session_id = session_, .step = step_, .tool = preview(request.name)},
                     child_call_id(child_, request.id)},
           .time = time_,
           .made_by = child_,
           .index = index});
      set_args(calls.back(), request.arguments, reply.shown_args(index++));
    }
  }

  void on(const record::Result& result) {
    AuditEntry& entry = advance(result.index, Call::Stage::finished, result.trace);
    entry.outcome = result.outcome;
    entry.duration = result.duration;
    entry.result = result.message->text;
    entry.images = result.message->images;
    entry.exit_code = result.exit_code;
  }

  void on(const record::Changed& changed) {
    Call* starter = find(changed.step.value_or(0), changed.call_id);
    AuditEntry& entry = (starter ? *starter : call_at(changed.index)).entry;
    // A background command can change one file many times.
    const std::set<std::string> known{entry.changed.begin(), entry.changed.end()};
    std::ranges::copy_if(changed.paths, std::back_inserter(entry.changed),
                         [&](const std::string& path) { return !known.contains(path); });
    std::ranges::move(changed.hooks.unpacked(), std::back_inserter(entry.hooks));
    entry.rejected.insert(entry.rejected.end(), changed.rejected.begin(), changed.rejected.end());
    if (changed.total) entry.changed_total = changed.total;
    if (changed.total && changed.unlisted_folders.empty()) entry.unlisted_folders.emplace_back(".");
    std::ranges::copy(changed.unlisted_folders, std::back_inserter(entry.unlisted_folders));
    if (!changed.error.empty()) note(Kind::not_undoable, changed.error);
  }

  void on(const record::Connecting& connecting) {
    if (Call* call = find(connecting.step, connecting.call_id))
      call->entry.connections.push_back({connecting.host, connecting.port});
  }

  void on(const record::Connected& connected) {
    Call* call = find(connected.step, connected.call_id);
    if (!call) return;
    const AuditConnection& decided = connected.connection;
    std::vector<AuditConnection>& connections = call->entry.connections;
    const auto waiting = std::ranges::find_if(connections, [&](const AuditConnection& to) {
      return to.is_undecided() && to.host == decided.host && to.port == decided.port;
    });
    if (waiting != connections.end()) connections.erase(waiting);
    connections.push_back(decided);
    std::ranges::move(connected.hooks.unpacked(), std::back_inserter(call->entry.hooks));
  }

  void on(const record::RunFinished& finished) {
    if (finished.reason == EndReason::handover) return;
    note(Kind::run_finished, fmt::format("{}{}{}", to_string(finished.status),
                                         finished.error.empty() ? "" : ": ", finished.error));
  }

  void on(const record::Hooked& hooked) {
    const HookTrace& hook = hooked.hook;
    if (Call* call = find(hooked.step, hooked.call_id)) {
      call->entry.hooks.emplace_back(hook).late = !hook.shadow;
      return;
    }
    if (!is_for_calls(hook.timing))
      session_hooks.push_back({{hook, iso_timestamp(time_), session_, step_}, time_});
    if (hook.verdict == "proceed") return;
    const std::string& detail = hook.shadow && hook.error.empty() ? hook.reason : hook.error;
    note(Kind::hook, fmt::format("{} ({}): {}{}{}", hook.name, to_string(hook.timing),
                                 verdict_text(hook), detail.empty() ? "" : ": ", detail));
  }

  void on(const record::Compacted& compacted) {
    const Compaction& outcome = compacted.outcome;
    note(Kind::compacted,
         fmt::format("from about {} to {} tokens{}{}", outcome.tokens_before, outcome.tokens_after,
                     outcome.summary.empty() ? "" : ": ", outcome.summary));
  }

  void on(const record::Forked& forked) {
    for (Call& call : calls) {
      std::string& maker = call.entry.inherited_from;
      if (maker.empty()) maker = child_session_id(forked.session, child_);
    }
    for (SessionHookRun& run : session_hooks) run.entry.inherited = true;
    if (child_ != 0) return;
    note(Kind::forked, fmt::format("from {} before step {}, in {}", forked.session, forked.step,
                                   forked.workspace));
    for (const std::string& text : forked.notes) note(Kind::forked, text);
  }

  void on(const record::Deleted& deleted) {
    note(Kind::deleted, deleted.head.empty() ? "" : "its head was " + deleted.head);
  }

  AuditEntry& advance(std::size_t index, Call::Stage stage, const CallTrace& trace) {
    Call& call = call_at(index);
    call.stage = stage;
    call.time = time_;
    AuditEntry& entry = call.entry;
    if (!trace.args.empty()) {
      if (!entry.requested_args) entry.requested_args = std::move(entry.args);
      set_args(call, trace.args, trace.shown_args());
    }
    if (!trace.decided_by.empty()) {
      entry.decided_by = trace.decided_by;
      entry.decider = trace.decider;
      entry.needed_approval = trace.needed_approval;
    }
    if (!trace.paths.empty()) entry.paths = trace.paths;
    std::ranges::move(trace.hooks.unpacked(), std::back_inserter(entry.hooks));
    return entry;
  }

  void set_args(Call& call, std::string_view exact, std::string_view shown) const {
    call.entry.args = arguments_of(shown);
    call.entry.args_preview = preview(json::serialize(call.entry.args));
    if (!exact_args_) return;
    call.redacted_args.push_back(std::exchange(call.entry.args, arguments_of(exact)));
  }

  Call& call_at(std::size_t index) { return calls.at(first_of_step_ + index); }

  Call* find(int step, const std::string& id) {
    for (Call& call : calls | std::views::reverse) {
      if (id.empty() || call.entry.step < step) break;
      if (call.entry.step == step && call.entry.call_id == id) return &call;
    }
    return nullptr;
  }

  void note(Kind kind, std::string text) {
    notes.push_back({kind, iso_timestamp(time_), step_, std::move(text)});
  }

  std::string session_;
  int child_;
  bool exact_args_;
  WallTime time_;
  int step_ = 0;
  std::size_t first_of_step_ = 0;
  std::optional<std::size_t> last_answered_;
};

/// Builds the trails of a session and of its descendants, and joins them.
class TreeBuilder {
 public:
  TreeBuilder(const std::string& session, bool exact_args)
      : root{session, 0, exact_args}, session_{session}, exact_args_{exact_args} {}

  void add(const Record& stored) {
    const auto& [child, record] = stored.unwrapped();
    if (record.as<record::Forked>()) {
      for (auto& [number, builder] : children_) builder.add(record);
    }
    if (const auto* undone = stored.as<record::Undone>()) undone_.add(*undone, root.step());
    if (child == 0) return root.add(record);
    TrailBuilder& builder = builder_of(child);
    builder.add(record);
    for (SessionHookRun& run : std::exchange(builder.session_hooks, {})) {
      run.entry.session_id = session_;
      run.entry.step = root.step();
      root.session_hooks.push_back(std::move(run));
    }
    // Its task and its answer are in the call that started it.
    for (AuditNote& note : std::exchange(builder.notes, {})) {
      if (note.kind != Kind::hook && note.kind != Kind::not_undoable) continue;
      note.step = root.step();
      root.notes.push_back(std::move(note));
    }
  }

  TrailBuilder& builder_of(int child) {
    if (child == 0) return root;
    return children_.try_emplace(child, session_, child, exact_args_).first->second;
  }

  std::vector<Call> take_calls() {
    std::vector<Call> all;
    move_calls(root, std::nullopt, all);
    return all;
  }

  TrailBuilder root;

 private:
  void move_calls(TrailBuilder& from, const std::optional<AuditOrigin>& origin,
                  std::vector<Call>& to) {
    for (Call& call : from.calls) {
      call.entry.origin = origin;
      undone_.mark(call.entry);
      const AuditOrigin below{call.agent, call.entry.session_id, call.entry.call_id,
                              call.entry.root_step(), origin ? origin->depth + 1 : 1};
      const auto child = children_.find(call.child);
      to.push_back(std::move(call));
      if (child != children_.end()) move_calls(child->second, below, to);
    }
  }

  const std::string& session_;
  bool exact_args_;
  std::map<int, TrailBuilder> children_;
  UndoneSteps undone_;
};

/// For a call whose run has died without a word on it.
void mark_abandoned(Call& call) {
  const bool started = call.stage == Call::Stage::started;
  call.entry.outcome = started ? Outcome::unknown : Outcome::cancelled;
  call.entry.result = started ? "The run was interrupted during this call."
                              : "The run was interrupted before this call.";
}

std::vector<PlacedCall> take_matches(TreeBuilder& builder, const TrailExcerpt& excerpt,
                                     const CallFilter& filter) {
  std::vector<PlacedCall> matches;
  for (Call& call : builder.take_calls()) {
    if (call.stage != Call::Stage::finished) {
      if (!excerpt.is_abandoned) continue;
      mark_abandoned(call);
    }
    if (!filter.accepts(call.entry, call.time, call.shown_args(), excerpt.workspace)) continue;
    call.entry.timestamp = iso_timestamp(call.time);
    call.entry.result_preview = preview(call.entry.result);
    matches.push_back({std::move(call.entry), call.time, call.made_by, call.index});
  }
  return matches;
}

}  // namespace

SessionSummary summary_of(const StoredSession& stored) {
  SessionSummary summary;
  for (const Record& record : stored.records) summarise(record, summary);
  return summary;
}

TrailExcerpt whole_trail(const StoredSession& stored, const SessionSummary& summary) {
  return {
      .records = stored.records,
      .workspace = summary.workspace,
      .is_abandoned = summary.status == running_status && !stored.claimed && stored.damage.empty()};
}

std::vector<PlacedCall> fold_calls(const std::string& session, const TrailExcerpt& excerpt,
                                   const CallFilter& filter) {
  TreeBuilder builder{session, filter.given().exact_args};
  auto step = excerpt.reply_steps.begin();
  for (const Record& stored : excerpt.records) {
    const auto& [child, record] = stored.unwrapped();
    if (record.as<record::Replied>() && step != excerpt.reply_steps.end())
      builder.builder_of(child).skip_to(*step++);
    builder.add(stored);
  }
  return take_matches(builder, excerpt, filter);
}

AuditTrail build_trail(const std::string& session, const StoredSession& stored,
                       const AuditFilter& filter) {
  const CallFilter wanted{filter};
  TreeBuilder builder{session, filter.exact_args};
  for (const Record& record : stored.records) builder.add(record);

  AuditTrail trail{.notes = std::move(builder.root.notes),
                   .records = stored.length,
                   .head = stored.head,
                   .damage = stored.damage};
  if (const auto* opened =
          stored.records.empty() ? nullptr : stored.records[0].as<record::Opened>()) {
    trail.tenant = opened->tenant;
    trail.metadata = opened->metadata;
  }
  for (auto& [entry, time] : builder.root.session_hooks) {
    if (filter.since.value_or(time) <= time && time <= filter.until.value_or(time))
      trail.session_hooks.push_back(std::move(entry));
  }
  for (PlacedCall& call : take_matches(builder, whole_trail(stored, summary_of(stored)), wanted))
    trail.calls.push_back(std::move(call.entry));
  return trail;
}

}  // namespace tenter
