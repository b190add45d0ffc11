#include "commands/serve_setup.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>

#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>

#include <tenter/journal/evidence.hpp>

#include "assembly/assembly.hpp"
#include "log/log.hpp"
#include "program/command_loop.hpp"
#include "program/exit_code.hpp"
#include "program/loop_threads.hpp"
#include "program/secret_variables.hpp"
#include "settings/folders.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;
using std::chrono::seconds;

constexpr int max_loops = 256;
/// A loop holds a few, and leaves the rest to its sessions.
constexpr std::size_t descriptors_per_loop = 128;

Journal database_of(const ServeRequest& request, SigningOptions signing = {}) {
  hide_from_proc("PGPASSWORD");
  return Journal::postgres(
      request.database, {.lease = seconds{request.lease_seconds}, .signing = std::move(signing)});
}

/// A file that the agent has read, and that a second agent would find empty; or nothing.
std::string pipe_in(const ServeRequest& request, const Agent& agent) {
  constexpr std::string_view script = "script:";
  const SettingsFlags& settings = request.agent.settings;
  std::vector<std::string> files = settings.files;
  files.insert(files.end(), settings.claude_files.begin(), settings.claude_files.end());
  for (const std::string& model : agent.model_names()) {
    if (model.starts_with(script)) files.push_back(model.substr(script.size()));
  }
  const auto pipe = std::ranges::find_if(files, [](const std::string& file) {
    std::error_code missing;
    return fs::is_fifo(file, missing) || fs::is_socket(file, missing);
  });
  return pipe == files.end() ? "" : *pipe;
}

/// Why the operator's own code may count on seeing all sessions, one at a time; or nothing.
std::string state_for_all_sessions(const ServeRequest& request, const Agent& agent) {
  const CommandOptions& program = request.agent.settings.program;
  if (!program.hooks.empty() || !program.tools.empty())
    return "this program's own hooks and tools would be called from several threads";
  const bool has_worker = std::ranges::any_of(
      policy_of(agent).settings().hooks,
      [](const ConfiguredHook& hook) { return hook.spec.type == ExternalHookSpec::Type::worker; });
  return has_worker ? "each loop would start the settings' workers for itself" : "";
}

}  // namespace

ServeRequest with_limits(ServeRequest request) {
  constexpr std::size_t descriptors_per_process = 64;  // a tool's and a hook's, with room to spare
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  const std::size_t descriptors =
      ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;

  std::size_t& connections = request.listen.limits.max_connections;
  if (connections == 0) connections = descriptors / 4;
  HostLimits& limits = request.limits;
  const std::size_t running = std::min(limits.max_running, descriptors / 2);
  const std::size_t processes =
      std::clamp<std::size_t>(descriptors / descriptors_per_process, 1, limits.max_processes);
  if (running < limits.max_running || processes < limits.max_processes) {
    log_warning(
        "with {} descriptors, at most {} sessions and {} commands run at a time; for more, raise "
        "the hard limit (ulimit -Hn, or LimitNOFILE)",
        descriptors, running, processes);
  }
  limits.max_running = running;
  if (std::size_t& share = limits.max_processes_per_tenant;
      share != HostLimits{}.max_processes_per_tenant)
    share = std::max<std::size_t>(
        std::min(share, limits.max_processes) * processes / limits.max_processes, 1);
  limits.max_processes = processes;
  limits.token_window = seconds{request.token_window_seconds};
  limits.approval_lifetime = seconds{request.approval_seconds};
  limits.session_lifetime = seconds{request.session_seconds};
  return request;
}

Workspace root_of(const ServeRequest& request) {
  std::error_code left_to_workspace;
  fs::create_directories(request.workspace_root, left_to_workspace);
  return Workspace{request.workspace_root};
}

/// A mount that has failed leaves an empty folder, which must not become a volume of its own.
std::optional<Volume> volume_of(const ServeRequest& request, const Workspace& root) {
  if (request.database.empty()) return std::nullopt;
  const fs::path marker = Volume::marker_in(root.root());
  if (exists(marker)) return Volume{root.root()};
  const Journal journal = database_of(request);
  for (const SessionSummary& session : CommandLoop{}.run(journal.sessions({.limit = 1000}))) {
    if (Volume::root_of(session.workspace) != root.root() || exists(marker)) continue;
    throw UsageError{fmt::format(
        "the database has sessions in {}, but {} is missing. Mount the volume, or restore that "
        "file. To start afresh, so that those sessions never run again, write any word to it.",
        root.root().string(), marker.string())};
  }
  return Volume{root.root()};
}

Agent agent_of(const ServeRequest& request, const Workspace& root,
               const std::optional<Volume>& volume, std::shared_ptr<Tracer> tracer,
               std::optional<Journal> journal) {
  AgentOptions options = request.agent.options_in(root.root());
  options.asks_user = true;
  options.tracer = std::move(tracer);
  if (volume) options.state_folder = volume->state();
  options.journal = std::move(journal);
  if (!options.journal && volume) {
    options.journal = database_of(request, {signing_keys_in(volume->state())});
    // Now, while the volume is known to be mounted.
    CommandLoop{}.run(public_keys(*options.journal));
  }
  TenantOptions tenants{.launcher = fs::read_symlink("/proc/self/exe"),
                        .max_hook_processes = request.limits.max_processes};
  for (const std::string& path : {request.keys, request.listen.tls_key}) {
    if (!path.empty()) tenants.hidden.emplace_back(path);
  }
  return Agent::for_tenants(std::move(options), std::move(tenants));
}

std::size_t loops_for(const ServeRequest& request, const Agent& agent) {
  const std::string pipe = pipe_in(request, agent);
  if (request.loops > max_loops)
    throw UsageError{fmt::format("--loops takes at most {}; give one for each core", max_loops)};
  if (request.loops > 1 && !pipe.empty()) {
    throw UsageError{fmt::format(
        "each loop reads {}, but a pipe can be read only once. Give a file, or --loops 1.", pipe)};
  }
  if (request.loops > 0) return request.loops;

  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  const auto cores = std::min<std::size_t>(
      {usable_cores(), max_loops,
       std::max<std::size_t>(descriptors.rlim_cur / descriptors_per_loop, 1)});
  const std::string reason = pipe.empty() ? state_for_all_sessions(request, agent)
                                          : fmt::format("{} can be read only once", pipe);
  if (reason.empty() || cores == 1) return cores;
  log_info("using one event loop and not {}, because {}; see --loops", cores, reason);
  return 1;
}

std::string configured_token() {
  hide_from_proc("TENTER_TOKEN");
  const char* token = std::getenv("TENTER_TOKEN");
  return boost::trim_copy(std::string{token ? token : ""});
}

}  // namespace tenter::app
