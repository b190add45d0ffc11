#include <spdlog/spdlog.h>

#include "agents/session_equipment.hpp"
#include "assembly/assembly.hpp"
#include "async/scope_exit.hpp"
#include "audit/session_pager.hpp"
#include "commands/policy_commands.hpp"
#include "commands/shadow_flag.hpp"
#include "commands/stored_sessions.hpp"
#include "flags/time_flag.hpp"
#include "program/exit_code.hpp"
#include "server/services/volume.hpp"
#include "terminal/replay_report.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view no_workspace = "its workspace is gone";
constexpr std::string_view no_policy = "its workspace's settings cannot be used";

/// Whether `tenter serve` ran it. Then the workspace is a tenant's, whose settings only restrict.
bool is_hosted(const PastSession& session, const fs::path& workspace) {
  return !session.tenant().empty() && workspace.parent_path().filename() == session.tenant();
}

void configure(const json::value& stored, ToolSet& tools, PermissionGuard& guard) {
  SessionAgent agent = parse_session_agent(stored);
  agent.model.clear();  // A dry run offers none.
  const Equipment equipment =
      equipped_as(agent, {.tools = tools, .options = {.permission_guard = &guard}});
  tools = equipment.tools;
  guard = *equipment.options.permission_guard;
}

/// A mode that `options` has holds for every run.
ReplayPolicy replay_policy_of(std::shared_ptr<const WorkspaceSetup> setup,
                              const fs::path& workspace, const AgentOptions& options,
                              ShadowFlag& shadow) {
  ReplayPolicy policy{.workspace = Workspace{workspace},
                      .tools = setup->tools,
                      .skills = &setup->skills,
                      .stamp = setup->stamp,
                      .sandbox = setup->policy->sandbox(),
                      .configure = configure,
                      .transcripts = transcripts_of(options)};
  for (const Policy::Entry& entry : setup->policy->chain()) {
    ReplayHook& hook = policy.hooks.emplace_back(shadow.applied_to(entry.hook));
    if (!entry.is_builtin || entry.hook.options().shadow) continue;
    if (entry.hook.name() == "protect_paths") hook.settings = &PolicyStamp::protect;
    if (entry.hook.name() == "risk_guard") hook.settings = &PolicyStamp::risk_guard;
  }
  if (setup->protection) {
    for (const Hook& part : setup->protection->parts())
      policy.hooks.push_back({part, &PolicyStamp::protect});
  }
  policy.guard_for = [setup = std::move(setup), is_fixed = options.permission_mode.has_value()](
                         std::optional<PermissionMode> mode) {
    return mode && !is_fixed ? setup->guard_in(*mode) : setup->guard();
  };
  return policy;
}

/// Holds one policy at a time, and so must be given the sessions of one workspace together.
class StoredCheck {
 public:
  StoredCheck(const CheckRequest& request, StoredSessions& stored, WallTime since)
      : request_{request},
        stored_{stored},
        since_{since},
        report_{request.only_changed, request.json},
        shadow_{request.shadow} {}
  StoredCheck(const StoredCheck&) = delete;
  StoredCheck& operator=(const StoredCheck&) = delete;

  ~StoredCheck() {
    try {
      close_agent();
    } catch (const std::exception& error) {
      report_error(error.what());
    }
  }

  /// `own` is the session's workspace, and `workspace` the one in which it is judged.
  void check(const std::string& id, const fs::path& own, const fs::path& workspace) {
    const std::optional<PastSession> session = read(id);
    if (!session) return;
    report_.add_session(session->inherited_calls());
    if (!session->damage().empty()) report_.add_damaged(id, session->damage());

    const Place place{workspace, is_hosted(*session, workspace)};
    if (std::exchange(place_, place) != place) obstacle_ = enter(place, own);
    const auto visit = [this](const ReplayedCall& call) { report_.add(call); };
    if (obstacle_) return session->pass_over(since_, *obstacle_, visit);
    // The report tells of hooks that fail, and without the secrets that a log would show.
    const ScopeExit loud{[level = spdlog::get_level()] { spdlog::set_level(level); }};
    spdlog::set_level(spdlog::level::err);
    stored_.loop.run(replayer_->replay(*session, since_, visit));
  }

  [[nodiscard]] int finish() const {
    shadow_.warn_of_left_out();
    report_.print_summary();
    return report_.has_damaged() || has_bad_policy_ ? exit_failure : exit_success;
  }

 private:
  /// A folder, and whether it is a server's or a tenant's.
  using Place = std::pair<fs::path, bool>;

  std::optional<PastSession> read(const std::string& id) {
    try {
      return stored_.loop.run(PastSession::read(stored_.journal, id));
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& error) {
      report_.add_damaged(id, error.what());
      return std::nullopt;
    }
  }

  std::optional<Obstacle> enter(const Place& place, const fs::path& own) {
    close_replayer();
    const auto& [workspace, is_tenants] = place;
    if (std::error_code gone; !is_directory(workspace, gone))
      return Obstacle{no_workspace, workspace};
    try {
      open_agent({is_tenants ? Volume::root_of(workspace) : workspace, is_tenants});
      Assembly& assembly = Assembly::of(agent_.value());
      // An agent's own setup lasts as long as the agent, which outlives the replayer.
      auto setup = is_tenants ? stored_.loop.run(assembly.setup_for(workspace))
                              : std::shared_ptr<const WorkspaceSetup>{std::shared_ptr<void>{},
                                                                      assembly.setup()};
      replayer_.emplace(replay_policy_of(std::move(setup), workspace, assembly.options(), shadow_),
                        Snapshots{stored_.folder_for(own)}, own.empty() ? workspace : own);
      return std::nullopt;
    } catch (const std::invalid_argument& mistake) {
      if (!request_.all) throw;
      report_error(mistake.what());
      has_bad_policy_ = true;
      return Obstacle{no_policy, workspace};
    }
  }

  /// A server has one for all its tenants.
  void open_agent(const Place& place) {
    if (agent_ && agent_place_ == place) return;
    close_agent();
    AgentOptions options = request_.settings.dry_run_options(place.first);
    // As in a server, whose sandbox shows this program to MCP servers.
    const TenantOptions tenants{.launcher = fs::read_symlink("/proc/self/exe")};
    agent_ = place.second ? Agent::for_tenants(std::move(options), tenants)
                          : Agent::from_settings(std::move(options));
    agent_place_ = place;
  }

  void close_replayer() {
    if (replayer_) stored_.loop.run(replayer_->close());
    replayer_.reset();
  }

  void close_agent() {
    close_replayer();
    if (agent_) stored_.loop.run(agent_->close());
    agent_.reset();
  }

  const CheckRequest& request_;
  StoredSessions& stored_;
  WallTime since_;
  ReplayReport report_;
  ShadowFlag shadow_;
  bool has_bad_policy_ = false;

  Place agent_place_;
  std::optional<Agent> agent_;
  std::optional<Place> place_;
  /// One of these two is set for that place.
  std::optional<Replayer> replayer_;
  std::optional<Obstacle> obstacle_;
};

/// What would hold for every workspace is refused once, and before any call is judged.
void require_usable_for_all(const SettingsFlags& flags) {
  if (flags.trust_workspace && flags.workspace.empty()) {
    throw UsageError{
        "--trust with --all would run the hooks of every workspace that a session ever had; add "
        "--workspace, or run tenter trust in those that you trust"};
  }
  const AgentOptions options = flags.dry_run_options("/");
  for (const auto* files : {&options.settings_files, &options.claude_settings_files}) {
    for (const fs::path& file : *files) {
      if (std::error_code missing; is_other(file, missing))
        throw UsageError{file.string() + " is read for each workspace, so it cannot be a pipe"};
    }
  }
  std::ignore = load_settings({.scope = SettingsScope::restrictions,
                               .state_dir = options.state_folder,
                               .files = options.settings_files,
                               .claude_files = options.claude_settings_files},
                              Workspace{"/"});
}

}  // namespace

int check_stored_calls(const CheckRequest& request) {
  const SettingsFlags& flags = request.settings;
  const WallTime since = parse_time_flag("--since", request.since).value_or(WallTime{});
  const fs::path named = flags.workspace.empty() ? "" : workspace_named(flags.workspace);
  if (request.all) require_usable_for_all(flags);
  StoredSessions stored{{.state_dir = flags.state_dir, .database = request.database}};
  StoredCheck check{request, stored, since};
  if (!request.all) {
    const SessionSummary session = stored.find({.id = request.session});
    if (session.status == "deleted")
      throw UsageError{"the session " + session.session_id + " was deleted, and its calls with it"};
    const fs::path own = session.workspace;
    check.check(session.session_id, own, named.empty() ? workspace_named(own) : named);
    return check.finish();
  }
  stored.require_named({.workspace = flags.workspace, .state_dir = flags.state_dir});
  SessionPager pager{
      stored.journal, {.workspace = named, .since = since}, SessionPager::Order::by_workspace};
  while (pager.has_more()) {
    for (const auto& [id, workspace, records] : stored.loop.run(pager.next())) {
      if (Screen::out().broken()) return exit_failure;
      check.check(id, workspace, workspace);
    }
  }
  return check.finish();
}

}  // namespace tenter::app
