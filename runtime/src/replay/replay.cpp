#include "replay/replay.hpp"

#include <set>

#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>

#include "async/blocking.hpp"
#include "changes/step_changes.hpp"
#include "command/process_input.hpp"
#include "core/standard_names.hpp"
#include "core/tool_definition.hpp"
#include "instructions/instructions.hpp"
#include "instructions/subagent_tool.hpp"
#include "loop/checked_action.hpp"
#include "loop/question.hpp"
#include "permission/rule_book.hpp"
#include "replay/guard_recall.hpp"
#include "replay/kept_changes.hpp"
#include "text/json_text.hpp"

namespace tenter {

struct PastSession::Data {
  std::string id;
  StoredSession stored;
  record::Opened opened;
  std::vector<PastCall> calls;

  [[nodiscard]] bool is_due(const PastCall& call, WallTime since) const {
    return !call.is_inherited && stored.records[call.position].time >= since;
  }

  /// With what the journal alone says.
  [[nodiscard]] ReplayedCall outline_of(const PastCall& call) const {
    return {.session_id = child_session_id(id, call.child),
            .agent = call.agents.empty() ? "" : call.agents.back(),
            .step = call.step,
            .call_id = child_call_id(call.child, call.request().id),
            .tool = preview(call.request().name),
            .time = stored.records[call.position].time,
            .args = arguments_of(call.shown_args),
            .outcome = call.outcome};
  }
};

namespace {

using Action = PolicyDecision::Action;
using Stage = Comparison::Stage;
using detail::ToolDefinition;

constexpr std::string_view not_valid = "its tool or its paths are no longer what they were";
constexpr std::string_view no_subagent = "its subagent's definition is gone";
constexpr std::string_view hook_failed = "a hook failed";
constexpr std::string_view never_kept = "changes that were rejected were never kept";
constexpr std::string_view no_snapshot = "the snapshots do not hold its changes";
constexpr std::string_view withheld = "[withheld, since the call holds a secret]";

Tool stand_in(const std::string& name, bool read_only) {
  return {name,
          "",
          json::object{{"type", "object"}},
          [](const Invocation& /*call*/) -> Task<ToolResult> {
            co_return ToolResult::error("A dry run runs no tool.");
          },
          {.read_only = read_only}};
}

Task<> declare_input(Invocation starter, std::string open_line, const json::object& args,
                     Effects& effects) {
  effects = effects_of_input(starter, open_line, string_in(args, "input"));
  co_return;
}

/// The process is long gone, so `use_process` goes by the call that started it.
ToolSet with_process_of(const ToolSet& tools, const Invocation& starter, std::string open_line) {
  std::vector<Tool> all{tools.all().begin(), tools.all().end()};
  const auto tool = std::ranges::find(all, process_tool, &Tool::name);
  if (tool == all.end()) return tools;
  ToolDefinition definition = ToolDefinition::of(*tool);
  definition.in_session = [starter, open_line = std::move(open_line)](
                              const json::object& args, const auto& /*session*/, Effects& effects) {
    return declare_input(starter, open_line, args, effects);
  };
  *tool = ToolDefinition::tool_of(std::move(definition));
  return ToolDefinition::set_of(std::move(all));
}

PolicyDecision decision_in(const Judgement& judgement) {
  const Ruling& ruling = judgement.ruling;
  return {action_of(judgement), ruling.decided_by, ruling.reason, ruling.needed_approval};
}

/// Each hook that did more than proceed, with its verdict.
std::set<std::string> verdicts_in(std::span<const HookTrace> hooks, Timing timing) {
  std::set<std::string> verdicts;
  for (const HookTrace& hook : hooks) {
    if (hook.timing == timing && hook.verdict != "proceed")
      verdicts.insert(hook.verdict + ' ' + hook.name);
  }
  return verdicts;
}

/// Whether the rules or the mode called for an approval, which a hook may then have given.
bool came_to_ask(const PolicyDecision& decision, std::span<const HookTrace> hooks) {
  return decision.needs_approval ||
         std::ranges::count(hooks, Timing::permission_request, &HookTrace::timing) > 0;
}

bool has_verdict(std::span<const HookTrace> hooks, std::string_view verdict) {
  return std::ranges::count(hooks, verdict, &HookTrace::verdict) > 0;
}

/// Feeds a session's records to a new one, and judges each call when that stands where the stored
/// one stood: with its grants, its history, what it had read and what its hooks had kept.
class SessionReplay {
 public:
  SessionReplay(const ReplayPolicy& policy, GuardRecall& recall, const Store& store,
                const std::string& id, const record::Opened& opened)
      : policy_{policy},
        recall_{recall},
        kept_{store, id},
        session_{JournalStore::of(Journal::in_memory()),
                 {policy.workspace.root(), opened.tenant, with_dry_run_mark(opened.metadata)}} {}

  [[nodiscard]] const std::string& id() const { return session_.id(); }

  /// `judge` comes first for a call that this record is the first of.
  void add(const Record& stored) {
    const auto& [child, record] = stored.unwrapped();
    // A call's hooks stored these before its first record, and must not find them there already.
    if (record.as<record::Stored>()) return values_.push_back(&stored);
    if (record.as<record::Opened>() || record.as<record::Moved>() || record.as<record::Hooked>() ||
        record.as<record::Noted>())
      return;
    for (const Record* value : std::exchange(values_, {})) session_.add(value->body);
    session_.add(stored.body);

    SessionResources& resources = *session_.resources();
    if (const auto* granted = record.as<record::Granted>()) resources.grant(granted->rules);
    if (record.as<record::Forked>()) resources.granted_rules.clear();
    if (const auto* result = record.as<record::Result>(); result && child == 0)
      resources.seen_files.restore(result->seen);
  }

  /// For every call, judged or not.
  void follow_processes(const PastCall& call) {
    static const RE2 started{R"(^Started (p\d+) in the background)"};
    if (call.outcome != Outcome::ok) return;
    if (std::string id; RE2::PartialMatch(std::string{call.result.substr(0, 64)}, started, &id))
      processes_.try_emplace(id, &call);
    if (Process* process = process_of(call)) {
      process->open_line += string_in(arguments_of(call.args), "input");
      process->open_line = open_line_of(process->open_line);
    }
  }

  /// Must be awaited shielded.
  Task<> judge(const PastCall& past, ReplayedCall& out) {
    if (!past.decision) co_return;
    if (past.decider == Decider::validation) {
      out.comparisons.push_back({Stage::call, *past.decision, *past.decision});
      co_return;
    }
    ToolSet tools = policy_.tools;
    const PermissionGuard roots = guard_for(past, tools);
    const std::optional<PermissionGuard> own = restricted_for(past.agents, roots);
    if (!own) {
      out.obstacle = {no_subagent, out.agent};
      co_return;
    }
    const bool has_stand_in = add_stand_in(tools, past.request().name);
    // Whether the skill is still there is no matter of policy.
    if (!tools.find(skill_tool)) tools.add(stand_in(std::string{skill_tool}, true));

    RunOptions options{
        .permission_guard = &roots, .skills = policy_.skills, .hook_manager = &recall_.hooks()};
    RunContext root{session_, tools, options};
    std::optional<Session> child;
    std::optional<RunContext> childs;
    if (past.child != 0) {
      options.permission_guard = &*own;
      childs.emplace(child.emplace(session_, past.child), tools, options, &root);
    }
    RunContext& run = childs ? *childs : root;
    run.has_typed_calls = past.reply->is_typed;
    run.session.resources()->has_overlay = past.on_overlay;
    if (const Process* process = process_of(past)) {
      const PastCall& starter = *process->starter;
      run.tools = with_process_of(run.tools, co_await prepare(run, starter.request(), starter.args),
                                  process->open_line);
    }
    co_await judge_stages(run, past, has_stand_in, out);
    hide_secrets(past, out);
  }

 private:
  struct Process {
    const PastCall* starter;
    std::string open_line;
  };

  Process* process_of(const PastCall& call) {
    if (call.request().name != process_tool) return nullptr;
    const auto found = processes_.find(std::string{string_in(arguments_of(call.args), "id")});
    return found == processes_.end() ? nullptr : &found->second;
  }

  /// The root's guard. It adds the session's own tools to `tools`.
  PermissionGuard guard_for(const PastCall& past, ToolSet& tools) {
    if (!equipped_ || equipped_->mode != past.mode) {
      equipped_.emplace(past.mode, policy_.tools, policy_.guard_for(past.mode));
      mode_ = to_string(equipped_->guard.mode());
      if (const json::value& agent = session_.state().agent; !agent.is_null())
        policy_.configure(agent, equipped_->tools, equipped_->guard);
    }
    tools = equipped_->tools;
    return equipped_->guard;
  }

  [[nodiscard]] std::optional<PermissionGuard> restricted_for(std::span<const std::string> agents,
                                                              PermissionGuard guard) const {
    const Tool* spawn = policy_.tools.find(spawn_tool);
    const auto* known = spawn ? ToolDefinition::of(*spawn).subagents.get() : nullptr;
    for (const std::string& name : agents) {
      const Subagent* subagent = known ? find_subagent(*known, name) : nullptr;
      if (!subagent) return std::nullopt;
      guard = guard.restricted(subagent->restrictions);
    }
    return guard;
  }

  [[nodiscard]] bool has_same_rules(const PolicyStamp* then) const {
    return then && then->rules == policy_.stamp.rules && then->mode == mode_;
  }

  Task<> judge_stages(const RunContext& run, const PastCall& past, bool has_stand_in,
                      ReplayedCall& out) {
    const HookObserver observer = [&](const HookReport& report) {
      out.hooks.push_back(session_.resources()->trace_of(report));
    };
    const std::optional<Judgement> judgement =
        co_await judge_call(run, past, has_stand_in, observer, out);
    if (judgement && past.started) {
      const PolicyDecision& now = out.comparisons.front().now;
      const bool was_seen = now.action == Action::ask || judgement->ruling.decider == Decider::hook;
      const std::string url_allowed_by = !was_seen            ? ""
                                         : now.needs_approval ? "user"
                                                              : now.decided_by;
      for (const PastConnection& connection : past.connections)
        co_await judge_connection(run, judgement->call, connection, url_allowed_by, observer, out);
      co_await judge_changes(run, *judgement, past, past.changes, observer, out);
      for (const PastChanges& later : past.later_changes)
        co_await judge_changes(run, *judgement, past, later, observer, out);
    }
    const auto failed =
        std::ranges::find_if(out.hooks, [](const HookTrace& hook) { return !hook.error.empty(); });
    if (failed != out.hooks.end())
      out.obstacle = {hook_failed, fmt::format("{}: {}", failed->name, failed->error)};
  }

  /// Gives the judgement if the call would still go on to do what it did.
  Task<std::optional<Judgement>> judge_call(const RunContext& run, const PastCall& past,
                                            bool has_stand_in, const HookObserver& observer,
                                            ReplayedCall& out) {
    // A stand-in has no schema by which to mend the arguments, as the real tool did.
    const bool takes_final = has_stand_in && verdicts_in(past.hooks, Timing::before_tool).empty();
    const std::string_view args = takes_final ? past.args : past.request().arguments;
    recall_.turn_to(past);
    Invocation call = co_await prepare(run, past.request(), args);
    Judgement judgement = co_await tenter::judge(run, std::move(call), observer);
    ask_if_question(run, judgement);
    if (judgement.refusal == Outcome::cancelled) co_return std::nullopt;

    const PolicyDecision& was = past.decision.value();
    const Decider decider = judgement.ruling.decider;
    const bool leaves_now = decider == Decider::workspace;
    const bool left_then = past.decider == Decider::workspace;
    if (decider == Decider::validation ||
        (leaves_now != left_then && (leaves_now || decider != Decider::hook))) {
      out.obstacle = {not_valid, left_then ? was.reason : judgement.ruling.reason};
      co_return std::nullopt;
    }

    Comparison comparison{Stage::call, was, decision_in(judgement)};
    const bool may_be_mended =
        has_stand_in && !judgement.rewritten && !has_verdict(past.hooks, "rewrite");
    // A call that is stopped either way has the arguments of wherever that happened.
    const bool has_other_args = !may_be_mended && !comparison.now.stops() &&
                                judgement.call.args() != arguments_of(past.args);
    comparison.differs = has_other_args || differs(was, comparison.now, past.outcome);
    if (comparison.differs && !has_other_args && is_due_to_files(past, comparison.now, out.hooks))
      comparison = {Stage::call, was, was};
    if (has_other_args) out.new_args = judgement.call.args();
    out.substituted = judgement.substituted;
    out.comparisons.push_back(comparison);
    if (has_other_args || comparison.now.stops()) co_return std::nullopt;
    co_return judgement;
  }

  /// The mode that denies a question may be a subagent's or a hosted session's, which is in no
  /// stamp.
  static bool differs(const PolicyDecision& was, const PolicyDecision& now,
                      std::optional<Outcome> outcome) {
    const bool went_unasked =
        was.needs_approval && was.reason.empty() && outcome == Outcome::denied;
    return was.action != now.action && !(went_unasked && now.stops() && now.needs_approval);
  }

  /// Rules and modes go by what a command would do, and so by the scripts and links that it names.
  /// If neither they nor the hooks' verdicts have changed, only those files can have.
  [[nodiscard]] bool is_due_to_files(const PastCall& past, const PolicyDecision& now,
                                     std::span<const HookTrace> hooks) const {
    const bool both_ask = came_to_ask(past.decision.value(), past.hooks) && came_to_ask(now, hooks);
    return has_same_rules(past.stamp) && !both_ask &&
           verdicts_in(past.hooks, Timing::before_tool) == verdicts_in(hooks, Timing::before_tool);
  }

  Task<> judge_connection(const RunContext& run, const Invocation& call, const PastConnection& past,
                          const std::string& url_allowed_by, const HookObserver& observer,
                          ReplayedCall& out) const {
    if (!past.decision) co_return;
    const AuditConnection& stored = past.connection;
    const Destination to{stored.host, static_cast<std::uint16_t>(stored.port)};
    PolicyDecision now = co_await decide_connection(run, call, to, policy_.sandbox, url_allowed_by,
                                                    stored.decided_by == "registry", observer);
    // Where the mode lets nobody be asked, so it did then; or an earlier answer stood in.
    const bool was_answered_anew =
        !stored.decided_by.starts_with("mode:") && !stored.decided_by.starts_with("rule:");
    const bool is_same =
        now.action == past.decision->action ||
        (now.needs_approval && past.decision->needs_approval && !was_answered_anew);
    out.comparisons.push_back(
        {Stage::connection, *past.decision, std::move(now), !is_same, to.text()});
  }

  Task<> judge_changes(const RunContext& run, const Judgement& judgement, const PastCall& call,
                       const PastChanges& past, const HookObserver& observer, ReplayedCall& out) {
    const bool has_any = !past.applied.empty() || past.has_rejected || past.is_unknown;
    const bool is_open = !call.outcome || call.outcome == Outcome::unknown;
    if (!has_any && past.hooks.empty() && !(is_open && call.may_write)) co_return;
    recall_.turn_to(call, &past);
    const bool heeds_rules = !has_same_rules(call.later_stamp);
    const bool rules_matter =
        heeds_rules && (past.has_rejected || detail::RuleBook::of(run.guard).restricts_editing() ||
                        past.decision().needs_approval);
    if (!rules_matter && recall_.recalls_changes(judgement.call)) co_return;

    Author author = author_of(run.session, call.index);
    if (past.is_background) author = {{}, past.root_step, Author::background};
    std::optional<KeptChanges::Found> kept;
    if (!past.has_rejected || !past.applied.empty())
      kept = co_await slow_blocking([&] { return kept_.take(author, past); });
    if (past.has_rejected) out.obstacle = {never_kept};
    if (!kept && !past.has_rejected) out.obstacle = {no_snapshot};
    if (kept && !kept->lost_file.empty()) out.obstacle = {no_snapshot, kept->lost_file};
    if (!kept || !kept->lost_file.empty() || kept->list.changes.empty()) co_return;

    ChangesToJudge list = std::move(kept->list);
    list.approved_question = judgement.hooks_question;
    list.heeds_rules = heeds_rules;
    list.is_background = past.is_background;
    if (!past.is_background)
      list.started = call.started.value().time_since_epoch() / std::chrono::nanoseconds{1};
    Comparison comparison{Stage::changes, past.decision()};
    comparison.now = co_await decide_changes(run, judgement.call, std::move(list), observer);
    // A question may have been about the part that was rejected.
    const bool may_be_for_rest = past.has_rejected && comparison.now.action == Action::allow;
    comparison.differs = comparison.was.action != comparison.now.action && !may_be_for_rest;
    out.comparisons.push_back(std::move(comparison));
  }

  /// A secret that the stored session knew, such as a key in its environment, may be unknown now.
  /// Then no text that could quote the arguments is shown.
  void hide_secrets(const PastCall& past, ReplayedCall& out) const {
    const HookManager& hooks = recall_.hooks();
    const auto is_known = [&](std::string_view exact, std::string_view shown) {
      return exact == shown || hooks.redacted_args(arguments_of(exact)) == arguments_of(shown);
    };
    const bool knows_all = is_known(past.args, past.shown_args) &&
                           is_known(past.request().arguments, past.reply->shown_args(past.index));
    const auto hide = [&](std::string& text) {
      if (!text.empty()) text = knows_all ? hooks.redacted(text) : std::string{withheld};
    };
    for (Comparison& comparison : out.comparisons) {
      for (PolicyDecision* decision : {&comparison.was, &comparison.now}) {
        hide(decision->reason);
        if (decision->decided_by.starts_with("rule:")) hide(decision->decided_by);
      }
    }
    for (HookTrace& hook : out.hooks) hide(hook.error);
    if (out.obstacle) hide(out.obstacle->detail);
    if (out.new_args)
      out.new_args = knows_all ? hooks.redacted_args(*out.new_args) : json::object{};
  }

  struct Equipped {
    std::optional<PermissionMode> mode;
    ToolSet tools;
    PermissionGuard guard;
  };

  const ReplayPolicy& policy_;
  GuardRecall& recall_;
  KeptChanges kept_;
  Session session_;
  std::optional<Equipped> equipped_;
  /// That one's, before the session's own restrictions, as a stamp has it.
  std::string_view mode_;
  std::vector<const Record*> values_;
  std::map<std::string, Process> processes_;
};

}  // namespace

Task<PastSession> PastSession::read(Journal journal, std::string session_id) {
  const auto data = std::make_shared<Data>(std::move(session_id));
  data->stored = co_await JournalStore::of(journal)->read(data->id);
  const std::vector<Record>& records = data->stored.records;
  if (const auto* opened = records.empty() ? nullptr : records[0].as<record::Opened>())
    data->opened = *opened;
  data->calls = past_calls_in(records);
  co_return PastSession{data};
}

const std::string& PastSession::tenant() const {
  return data_->opened.tenant;
}

const std::string& PastSession::damage() const {
  return data_->stored.damage;
}

std::size_t PastSession::inherited_calls() const {
  return std::ranges::count_if(data_->calls, &PastCall::is_inherited);
}

void PastSession::pass_over(WallTime since, const Obstacle& obstacle, const Visitor& visit) const {
  for (const PastCall& call : data_->calls) {
    if (!data_->is_due(call, since)) continue;
    ReplayedCall out = data_->outline_of(call);
    out.obstacle = obstacle;
    visit(out);
  }
}

Replayer::Replayer(ReplayPolicy policy, Snapshots snapshots, std::filesystem::path stored_workspace)
    : policy_{std::move(policy)},
      snapshots_{std::move(snapshots)},
      stored_workspace_{std::move(stored_workspace)},
      recall_{std::make_unique<GuardRecall>(policy_)} {
  policy_.tools = with_skill_tool(policy_.tools, {.skills = policy_.skills});
}

Replayer::~Replayer() = default;

Task<> Replayer::replay(PastSession session, WallTime since, PastSession::Visitor visit) {
  const PastSession::Data& past = *session.data_;
  WorkspaceLock unlocked{snapshots_, stored_workspace_};
  SessionReplay replay{policy_, *recall_, unlocked.store(), past.id, past.opened};
  std::size_t fed = 0;
  for (const PastCall& call : past.calls) {
    for (; fed < call.position; ++fed) replay.add(past.stored.records[fed]);
    if (past.is_due(call, since)) {
      ReplayedCall out = past.outline_of(call);
      co_await shielded(replay.judge(call, out));
      if (is_cancelled(co_await asio::this_coro::cancellation_state)) throw_cancelled();
      out.args = recall_->hooks().redacted_args(out.args);
      visit(out);
    }
    replay.follow_processes(call);
  }
  std::error_code never_written;
  std::filesystem::remove(policy_.transcripts / (replay.id() + ".jsonl"), never_written);
}

Task<> Replayer::close() {
  std::ignore = co_await recall_->hooks().drain(std::chrono::seconds{10});
}

Metadata with_dry_run_mark(Metadata metadata) {
  if (metadata.size() < SessionOptions::max_metadata_keys) metadata["tenter.dry_run"] = "true";
  return metadata;
}

bool add_stand_in(ToolSet& tools, const std::string& name) {
  static const RE2 mcp_name{
      R"(mcp__(?:[\w-]{1,59}|[\w-]+__[\w-]+)|read_mcp_resource|list_mcp_resources)"};
  if (tools.find(name) || !RE2::FullMatch(name, mcp_name)) return false;
  tools.add(stand_in(name, name == list_resources_tool));
  return true;
}

}  // namespace tenter
