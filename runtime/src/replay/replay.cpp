#include "replay/replay.hpp"

#include <re2/re2.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>

#include "command/process_input.hpp"
#include "core/hook_definition.hpp"
#include "core/standard_names.hpp"
#include "core/tool_definition.hpp"
#include "instructions/instructions.hpp"
#include "instructions/subagent_tool.hpp"
#include "loop/judgement.hpp"
#include "replay/call_replay.hpp"
#include "snapshots/workspace_lock.hpp"
#include "store/memory_store.hpp"
#include "text/json_text.hpp"

namespace tenter {

struct PastSession::Data {
  std::string id;
  StoredSession stored;
  record::Opened opened;
  std::vector<PastCall> calls;
  std::filesystem::path signing_key_file;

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

using detail::ToolDefinition;

constexpr std::string_view no_subagent = "its subagent's definition is gone";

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

/// Feeds a session's records to a new one, and judges each call when that stands where the stored
/// one stood: with its grants, its history, what it had read and what its hooks had kept.
class SessionReplay {
 public:
  SessionReplay(const ReplayPolicy& policy, GuardRecall& recall, const Store& store,
                const std::string& id, const record::Opened& opened,
                const std::filesystem::path& signing_key_file)
      : policy_{policy},
        recall_{recall},
        kept_{store, id},
        session_{JournalStore::of(dry_run_journal(signing_key_file)),
                 {policy.workspace.root(), opened.tenant, with_dry_run_mark(opened.metadata)}} {}

  [[nodiscard]] const std::string& id() const { return session_.id(); }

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
      const PolicyDecision invalid{PolicyDecision::Action::deny, past.decision->decided_by};
      out.comparisons.push_back({Comparison::Stage::call, invalid, invalid});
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
    co_await replay_call({run, policy_, mode_, recall_, kept_, past, has_stand_in}, out);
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
  data->signing_key_file = JournalStore::of(journal)->signing_key_file();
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
  SessionReplay replay{policy_, *recall_,    unlocked.store(),
                       past.id, past.opened, past.signing_key_file};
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

Hook as_deciding(const Hook& hook) {
  const detail::HookDefinition& shadow = *detail::HookDefinition::of(hook);
  HookOptions options = shadow.options;
  options.shadow = false;
  return detail::HookDefinition::make(shadow.name, shadow.timing, shadow.handler,
                                      std::move(options), shadow.scope);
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
