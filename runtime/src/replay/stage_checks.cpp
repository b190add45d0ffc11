#include "replay/stage_checks.hpp"

#include <fcntl.h>

#include <set>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/random.hpp>

#include "async/blocking.hpp"
#include "async/scope_exit.hpp"
#include "core/context_data.hpp"
#include "instructions/instructions.hpp"
#include "loop/change_judges.hpp"
#include "loop/connection_gate.hpp"
#include "loop/fetch_call.hpp"
#include "posix/regular_file.hpp"
#include "sandbox/sandbox_state.hpp"
#include "snapshots/path_kinds.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using Action = PolicyDecision::Action;

void add_rejection(PolicyDecision& decision, Rejection rejection) {
  if (rejection.paths.empty()) return;
  if (!decision.stops())
    decision = {Action::deny, std::move(rejection.by), std::move(rejection.reason)};
  std::ranges::move(rejection.paths, std::back_inserter(decision.rejected));
}

Task<PolicyDecision> question_about_changes(const RunContext& run, const Invocation& call,
                                            ApplyDecision hooks, bool is_background,
                                            const HookObserver& observer) {
  PolicyDecision question{Action::ask, std::move(hooks.decided_by), std::move(hooks.text), true};
  if (run.guard.mode() == PermissionMode::dont_ask) question.action = Action::deny;
  if (question.stops() || is_background) co_return question;
  const Decision answer = co_await run.hooks.execute_permission_request(call, observer);
  if (answer.action == Verdict::Action::allow && !answer.rewritten)
    co_return PolicyDecision{Action::allow, answer.decided_by};
  if (answer.skipped()) co_return PolicyDecision{Action::deny, answer.decided_by, answer.text};
  co_return question;
}

/// Blocks.
Change::Version version_with(const std::optional<std::string>& bytes, const fs::path& file) {
  if (!bytes) return {};
  std::string_view unwritten = *bytes;
  open_private_file(file, O_TRUNC).write_all(unwritten);
  return {S_IFREG | 0644U, bytes->size(), file};
}

/// Writes their contents to `folder`. Blocks.
std::vector<Change> changes_from(std::vector<SupposedChange> supposed, const fs::path& workspace,
                                 const fs::path& folder) {
  std::ranges::sort(supposed, {}, &SupposedChange::path);
  PathKinds kinds{workspace};
  const std::size_t root = workspace.native().size() + 1;
  std::vector<Change> changes;
  for (const auto& [path, before, after] : supposed) {
    const auto [ignored, generated] = kinds.of(workspace / path, false);
    const fs::path own = folder / std::to_string(changes.size());
    const fs::path name = fs::path{path}.filename();
    changes.emplace_back(Change::Facts{path, version_with(before, own / "before" / name),
                                       version_with(after, own / "after" / name), ignored,
                                       generated > root ? generated - root : 0});
  }
  return changes;
}

/// A run in which nothing is recorded.
struct DryStage {
  DryStage(AgentState& state, ToolSet tools, const RunOptions& options)
      : use{Session::of(state)},
        run{Session::of(state), with_skill_tool(std::move(tools), options), options} {
    run.announced = true;
    run.session.resources()->begin_dry_run();
  }
  DryStage(const DryStage&) = delete;
  DryStage& operator=(const DryStage&) = delete;
  ~DryStage() { run.session.resources()->end_dry_run(); }

  Task<Invocation> valid_call(UserCall given) const {
    const ToolCall request{"call_" + random_id(12), given.tool, json::serialize(given.args)};
    Invocation call = co_await prepare(run, request, request.arguments);
    if (!problem_with(call).empty()) throw std::invalid_argument{problem_with(call)};
    co_return call;
  }

  Session::Use use;
  RunContext run;
};

}  // namespace

Task<PolicyDecision> decide_changes(const RunContext& run, Invocation call, ChangesToJudge given,
                                    const HookObserver& observer) {
  PolicyDecision decision;
  if (given.heeds_rules) {
    for (Rejection& rejection :
         co_await rejections_by_rules(run.guard, call, given.changes, given.started))
      add_rejection(decision, std::move(rejection));
  }
  const std::set<std::string> gone{decision.rejected.begin(), decision.rejected.end()};
  std::erase_if(given.changes, [&](const Change& change) { return gone.contains(change.path()); });
  if (given.changes.empty()) co_return decision;

  const ApplyContext context = detail::ApplyData::context_of(
      call, {std::move(given.changes), std::move(given.approved_question), given.started,
             std::move(given.original)});
  ApplyDecision hooks = co_await run.hooks.execute_before_apply(context, observer);
  if (hooks.action == Verdict::Action::skip) {
    decision.rejected.assign(gone.begin(), gone.end());
    Rejection all{hooks.decided_by, hooks.text};
    std::ranges::transform(context.changes(), std::back_inserter(all.paths), &Change::path);
    hooks.rejections = {std::move(all)};
  }
  for (Rejection& rejection : hooks.rejections) add_rejection(decision, std::move(rejection));
  if (decision.stops() || hooks.action != Verdict::Action::ask) co_return decision;
  co_return co_await question_about_changes(run, call, std::move(hooks), given.is_background,
                                            observer);
}

Task<PolicyDecision> decide_connection(const RunContext& run, Invocation call, Destination to,
                                       const Sandbox& sandbox, std::string url_allowed_by,
                                       bool is_registry, const HookObserver& observer) {
  const detail::SandboxState* settings = detail::SandboxState::settings_of(sandbox);
  std::optional<Fetch> fetch;
  std::vector<Registry> registries;
  if (only_fetches(call)) {
    fetch = Fetch{nullptr, std::move(url_allowed_by)};
  } else if (!detail::SandboxState::of(sandbox) || settings->options.network == true) {
    co_return PolicyDecision{Action::allow, "sandbox",
                             "Commands have the machine's network, so no connection is judged."};
  } else if (settings->options.network == false) {
    co_return PolicyDecision{Action::deny, "sandbox", "Commands have no network."};
  } else {
    registries =
        co_await blocking([&] { return registries_for(call.parsed_command(), call.workspace()); });
    if (is_registry) registries.push_back({HostPattern{to}, true});
  }
  const HostRouter router{settings ? settings->hosts : HostLists{}, std::move(registries), nullptr,
                          nullptr};
  Ruling ruling = co_await rule_on_connection(run, std::move(call), std::move(fetch),
                                              router.request_for(to), observer);
  PolicyDecision decision{Action::allow, std::move(ruling.decided_by), std::move(ruling.reason),
                          ruling.needed_approval};
  if (ruling.action == Ruling::Action::ask) decision.action = Action::ask;
  if (ruling.action == Ruling::Action::deny) decision.action = Action::deny;
  co_return decision;
}

Task<PolicyDecision> check_changes(AgentState& state, ToolSet tools, UserCall call,
                                   std::vector<SupposedChange> changes, RunOptions options,
                                   HookObserver observer) {
  const DryStage stage{state, std::move(tools), options};
  Invocation valid = co_await stage.valid_call(std::move(call));
  fs::path folder;
  const ScopeExit tidy{[&] {
    if (!folder.empty()) remove_tree(folder);
  }};
  ChangesToJudge given{.started = file_clock_now()};
  // Text that a test has made up is nobody's only copy.
  given.original = [root = state.workspace()](const Change& change) {
    const std::string file = root / change.path();
    const struct stat status = lstat_of(file);
    const Change::Version real{status.st_mode, static_cast<std::uint64_t>(status.st_size), file};
    const bool is_users = S_ISREG(real.mode) && real.has_bytes_of(change.before());
    return is_users ? Original{true, {}, change.before()} : Original{false};
  };
  co_await blocking([&] {
    folder = process_temp_folders().of(nullptr) / random_id(12);
    given.changes = changes_from(std::move(changes), state.workspace(), folder);
  });
  co_return co_await shielded(
      decide_changes(stage.run, std::move(valid), std::move(given), observer));
}

Task<PolicyDecision> check_connection(AgentState& state, ToolSet tools, UserCall call,
                                      Destination to, Sandbox sandbox, RunOptions options,
                                      HookObserver observer) {
  const DryStage stage{state, std::move(tools), options};
  Invocation valid = co_await stage.valid_call(std::move(call));
  co_return co_await shielded(
      decide_connection(stage.run, std::move(valid), std::move(to), sandbox, {}, false, observer));
}

}  // namespace tenter
