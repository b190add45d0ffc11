#include "replay/past_calls.hpp"

#include <map>
#include <ranges>

#include "proxy/destination.hpp"

namespace tenter {
namespace {

using Action = PolicyDecision::Action;

constexpr std::string_view mode_prefix = "mode:";

/// Those whose verdicts counted.
std::vector<HookTrace> deciding(const PackedHooks& packed) {
  std::vector<HookTrace> hooks = packed.unpacked();
  std::erase_if(hooks, [](const HookTrace& hook) { return hook.shadow; });
  return hooks;
}

/// Empty if no hook did.
std::string first_to_say(std::string_view verdict, Timing timing,
                         std::span<const HookTrace> hooks) {
  const auto found = std::ranges::find_if(hooks, [&](const HookTrace& hook) {
    return hook.timing == timing && hook.verdict == verdict;
  });
  return found == hooks.end() ? "" : found->name;
}

void add_reviews(PastChanges& changes, const PackedHooks& packed) {
  for (HookTrace& hook : deciding(packed)) {
    const bool answers = hook.timing == Timing::permission_request && !changes.hooks.empty();
    if (hook.timing == Timing::before_apply || answers) changes.hooks.push_back(std::move(hook));
  }
}

/// A question's record does not name who put it.
std::string asker_of(const record::Asked& asked, const PastCall& call) {
  if (std::string hook = first_to_say("ask", Timing::before_tool, call.hooks); !hook.empty())
    return hook;
  if (asked.reason.starts_with("the rule ") && !asked.rules.empty())
    return "rule:" + (asked.redacted_rules.empty() ? asked.rules : asked.redacted_rules).front();
  return call.stamp ? std::string{mode_prefix} + call.stamp->mode : "";
}

/// What became of a question that no person was asked.
Action unasked_in(const PolicyStamp* stamp) {
  return stamp && stamp->mode == to_string(PermissionMode::dont_ask) ? Action::deny : Action::ask;
}

/// Of a call that did not start.
std::optional<PolicyDecision> refusal_in(const record::Result& result, const PastCall& call) {
  using enum Decider;
  const CallTrace& trace = result.trace;
  if (trace.needed_approval)
    return PolicyDecision{unasked_in(call.stamp), trace.decided_by, {}, true};
  if (result.outcome == Outcome::cancelled || trace.decider == none || trace.decider == journal)
    return std::nullopt;
  return PolicyDecision{result.outcome == Outcome::skipped ? Action::skip : Action::deny,
                        trace.decided_by, result.message->text};
}

std::optional<PolicyDecision> decision_in(const record::Connected& connected,
                                          const PolicyStamp* stamp) {
  const AuditConnection& connection = connected.connection;
  if (connected.needed_approval) {
    std::string hook = first_to_say("ask", Timing::before_connect, deciding(connected.hooks));
    return PolicyDecision{
        connection.allowed ? Action::ask : unasked_in(stamp), std::move(hook), {}, true};
  }
  if (connection.decided_by == "cancellation") return std::nullopt;
  // What a name resolves to is checked only once the policy has allowed it.
  const bool was_resolved =
      connection.decided_by == "address" &&
      scope_of(connection.host).value_or(AddressScope::global) == AddressScope::global;
  if (was_resolved) return PolicyDecision{};
  return PolicyDecision{connection.allowed ? Action::allow : Action::deny, connection.decided_by};
}

class PastReader {
 public:
  void add(const Record& stored) {
    const auto& [child, record] = stored.unwrapped();
    child_ = child;
    time_ = stored.time;
    std::visit([this](const auto& body) { on(body); }, record.body);
    ++position_;
  }

  std::vector<PastCall> finish() && {
    end_run();
    return std::move(calls_);
  }

 private:
  /// The root, or one of its descendants.
  struct Member {
    int step = 0;
    const record::Replied* reply = nullptr;
    std::vector<std::string> agents;
    /// The places in `calls_` of the reply's calls, by their index.
    std::map<std::size_t, std::size_t> open;
  };

  void on(const auto& /*other*/) {}

  void on(const record::RunStarted& started) {
    if (child_ != 0) return;
    end_run();
    stamp_ = started.policy ? &*started.policy : nullptr;
  }

  void on(const record::Forked& /*forked*/) {
    for (PastCall& call : calls_) call.is_inherited = true;
  }

  void on(const record::Replied& reply) {
    Member& member = members_[child_];
    ++member.step;
    member.reply = &reply;
    member.open.clear();
  }

  void on(const record::Asked& asked) {
    const auto [call, is_new] = call_at(asked.index);
    if (asked.has_run) {
      call.changes.was_asked = true;
      add_reviews(call.changes, asked.hooks);
    }
    if (!is_new) return;
    call.hooks = deciding(asked.hooks);
    call.decision = {Action::ask, asker_of(asked, call), asked.reason, true};
    take_args(call, asked.args, asked.shown_args());
  }

  /// Release 1.0.0 has no question on record if the answer came at once.
  void on(const record::Answered& answered) {
    const auto [call, is_new] = call_at(answered.index);
    if (is_new) call.decision = {Action::ask, {}, {}, true};
  }

  void on(const record::Intent& intent) {
    const auto [call, is_new] = call_at(intent.index);
    const CallTrace& trace = intent.trace;
    if (is_new) {
      call.decision = trace.needed_approval ? PolicyDecision{Action::ask, {}, {}, true}
                                            : PolicyDecision{Action::allow, trace.decided_by};
    }
    take(call, trace, is_new);
    call.started = time_;
    call.may_write = intent.may_write;
    call.later_stamp = stamp_;
    if (!intent.child) return;
    std::vector<std::string>& agents = members_[*intent.child].agents = call.agents;
    agents.push_back(intent.agent);
  }

  void on(const record::Result& result) {
    const auto [call, is_new] = call_at(result.index);
    call.outcome = result.outcome;
    call.result = result.message->text;
    if (call.started) return add_reviews(call.changes, result.trace.hooks);
    if (is_new) call.decision = refusal_in(result, call);
    call.went_unasked = is_new && result.trace.needed_approval;
    take(call, result.trace, is_new);
  }

  void on(const record::Changed& changed) {
    PastCall* call = changed.step ? find(*changed.step, changed.call_id) : find_open(changed.index);
    if (!call) return;
    PastChanges& changes =
        changed.step ? call->later_changes.emplace_back(members_[0].step, true) : call->changes;
    changes.applied.insert(changes.applied.end(), changed.paths.begin(), changed.paths.end());
    changes.has_rejected |= !changed.rejected.empty();
    changes.is_unknown |= !changed.error.empty();
    add_reviews(changes, changed.hooks);
  }

  void on(const record::Connected& connected) {
    if (PastCall* call = find(connected.step, connected.call_id))
      call->connections.push_back(
          {connected.connection, decision_in(connected, call->later_stamp)});
  }

  /// With whether this record is its first.
  std::pair<PastCall&, bool> call_at(std::size_t index) {
    Member& member = members_[child_];
    const auto [place, is_new] = member.open.try_emplace(index, calls_.size());
    if (is_new) {
      if (!member.reply) throw std::runtime_error{"a call's record comes before its reply"};
      PastCall& call = calls_.emplace_back(position_, child_, member.step, index, member.reply,
                                           member.agents, false, stamp_);
      take_args(call, call.request().arguments, member.reply->shown_args(index));
    }
    return {calls_[place->second], is_new};
  }

  PastCall* find_open(std::size_t index) {
    const auto& open = members_[child_].open;
    return open.contains(index) ? &calls_[open.at(index)] : nullptr;
  }

  PastCall* find(int step, const std::string& id) {
    for (PastCall& call : calls_ | std::views::reverse) {
      if (call.child != child_) continue;
      if (call.step < step) break;
      if (call.step == step && child_call_id(child_, call.request().id) == id) return &call;
    }
    return nullptr;
  }

  static void take_args(PastCall& call, std::string_view exact, std::string_view shown) {
    if (exact.empty()) return;
    call.args = exact;
    call.shown_args = shown;
  }

  void take(PastCall& call, const CallTrace& trace, bool is_first) {
    call.on_overlay = trace.on_overlay;
    take_args(call, trace.args, trace.shown_args());
    if (call.hooks.empty()) call.hooks = deciding(trace.hooks);
    if (is_first) call.decider = trace.decider;
    if (child_ == 0 && trace.decided_by.starts_with(mode_prefix))
      named_mode_ = parse_permission_mode(trace.decided_by.substr(mode_prefix.size()));
  }

  /// A run without a stamp gives its mode away in the calls that this has decided.
  void end_run() {
    std::optional<PermissionMode> mode = std::exchange(named_mode_, std::nullopt);
    if (mode == PermissionMode::standard) mode.reset();
    if (stamp_) mode = stamp_->is_mode_chosen ? parse_permission_mode(stamp_->mode) : std::nullopt;
    for (; first_of_run_ < calls_.size(); ++first_of_run_) calls_[first_of_run_].mode = mode;
  }

  std::vector<PastCall> calls_;
  std::map<int, Member> members_;
  const PolicyStamp* stamp_ = nullptr;
  std::optional<PermissionMode> named_mode_;
  std::size_t first_of_run_ = 0;
  // Of the record in hand.
  std::size_t position_ = 0;
  int child_ = 0;
  WallTime time_;
};

}  // namespace

PolicyDecision PastChanges::decision() const {
  std::string asker = first_to_say("ask", Timing::before_apply, hooks);
  if (!was_asked && asker.empty()) return {};
  std::string answerer = first_to_say("allow", Timing::permission_request, hooks);
  if (!was_asked && !answerer.empty()) return {Action::allow, std::move(answerer)};
  return {Action::ask, std::move(asker), {}, true};
}

std::vector<PastCall> past_calls_in(std::span<const Record> records) {
  PastReader reader;
  for (const Record& record : records) reader.add(record);
  return std::move(reader).finish();
}

}  // namespace tenter
