#include <malloc.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>

#include <boost/algorithm/string/trim.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <fmt/format.h>

#include "assembly/small_pools.hpp"
#include "commands/hosting.hpp"
#include "log/log.hpp"
#include "program/command_loop.hpp"
#include "program/exit_code.hpp"
#include "program/secret_variables.hpp"
#include "program/spawn.hpp"
#include "server/api.hpp"
#include "server/http/listener.hpp"
#include "server/json_log.hpp"
#include "settings/folders.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using std::chrono::seconds;

constexpr Duration tick = 50ms;
constexpr int ticks_between_rereads = 20;

/// Raises the soft limit on descriptors, and shares them out: a half for the connections to the
/// model, a quarter for clients, and the rest for processes and files.
ServeRequest fitted_to_descriptors(ServeRequest request) {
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
  return request;
}

Workspace root_of(const ServeRequest& request) {
  std::error_code left_to_workspace;
  fs::create_directories(request.workspace_root, left_to_workspace);
  return Workspace{request.workspace_root};
}

Journal database_of(const ServeRequest& request) {
  hide_from_proc("PGPASSWORD");
  return Journal::postgres(request.database, {.lease = seconds{request.lease_seconds}});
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
               const std::optional<Volume>& volume) {
  AgentOptions options = request.agent.options_in(root.root());
  if (volume) options.state_folder = volume->state();
  if (!request.database.empty()) options.journal = database_of(request);
  TenantOptions tenants{.launcher = fs::read_symlink("/proc/self/exe"),
                        .max_hook_processes = request.limits.max_processes};
  for (const std::string& path : {request.keys, request.listen.tls_key}) {
    if (!path.empty()) tenants.hidden.emplace_back(path);
  }
  return Agent::for_tenants(std::move(options), std::move(tenants));
}

std::string configured_token() {
  hide_from_proc("TENTER_TOKEN");
  const char* token = std::getenv("TENTER_TOKEN");
  return boost::trim_copy(std::string{token ? token : ""});
}

/// Everything that `tenter serve` is made of. Making one finds the operator's mistakes.
class Server {
 public:
  Server(asio::io_context& loop, const ServeRequest& request)
      : request_{fitted_to_descriptors(request)},
        listener_{loop, request_.listen},
        agent_{agent_of(request_, root_, volume_)},
        host_{agent_.journal(), host_options()},
        signals_{loop, SIGINT, SIGTERM} {
    host_.events().subscribe([this](const Event& event) { metrics_.count(event); });
    host_.events().subscribe(log_event);
  }

  Task<> run() {
    co_await host_.start();
    listener_.start([this](const Request& request) { return api_.handle(request); });
    Screen::out().write(
        fmt::format("Listening on {}{}\n", listener_.url(),
                    generated_key_.empty() ? "" : " with the key " + generated_key_));
    if (volume_ && !generated_key_.empty())
      log_warning("only this node knows that key; give all nodes one --keys file or TENTER_TOKEN");
    if (listener_.is_exposed())
      log_warning("keys cross the network unencrypted; use --tls-cert, or a proxy that has TLS");
    await_signal();
    for (int ticks = 1; !told_to_stop_; ++ticks) {
      const auto due = std::chrono::steady_clock::now() + tick;
      co_await sleep_for(tick);
      metrics_.count_lag(std::chrono::steady_clock::now() - due);
      metrics_.set_connections(listener_.connections());
      if (volume_watch_) report_volume(volume_watch_->is_mounted());
      if (ticks % ticks_between_rereads == 0 && !std::exchange(is_rereading_, true))
        spawn(signals_.get_executor(), reread());
    }

    log_info("draining for at most {} s", request_.drain_seconds);
    api_.report_draining();
    co_await asio::co_spawn(signals_.get_executor(), host_.drain(seconds{request_.drain_seconds}),
                            asio::bind_cancellation_slot(impatience_.slot(), asio::use_awaitable));
    co_await listener_.stop();
  }

 private:
  Task<> close() {
    while (is_rereading_) co_await sleep_for(tick);
    co_await agent_.close();
  }

  HostOptions host_options() {
    HostOptions options{.equip = [this](const SessionKey& /*session*/,
                                        const fs::path& workspace) { return equip(workspace); },
                        .snapshots = agent_.snapshots(),
                        .limits = request_.limits,
                        .volume = volume_ ? volume_->name() : "",
                        .hook_observer = metrics_.hook_observer(),
                        .close = [this] { return close(); },
                        .webhooks = [this]() -> const auto& { return agent_.webhooks(); }};
    options.limits.token_window = seconds{request_.token_window_seconds};
    options.limits.approval_lifetime = seconds{request_.approval_seconds};
    return options;
  }

  Task<Equipment> equip(fs::path workspace) {
    co_await require_mounted(volume_watch_);
    Equipment equipment = co_await agent_.equipment_for(std::move(workspace));
    has_run_ = true;
    equipment.owner = std::make_shared<const std::array<std::shared_ptr<const void>, 2>>(
        std::array{std::move(equipment.owner), runs_});
    co_return equipment;
  }

  /// A second signal cuts the drain short.
  void await_signal() {
    signals_.async_wait([this](boost::system::error_code aborted, int /*signal*/) {
      if (aborted) return;
      if (std::exchange(told_to_stop_, true)) impatience_.emit(asio::cancellation_type::terminal);
      await_signal();
    });
  }

  /// Follows the operator's files, and gives back the memory of a burst that is over.
  Task<> reread() {
    try {
      if (auto keys = co_await in_small_pool([this] { return keys_.reread(); }))
        keys_.replace(std::move(*keys));
    } catch (const std::exception& error) {
      log_error("the last good keys stay in force: {}", error.what());
    }
    try {
      co_await agent_.refresh();
    } catch (const std::exception& error) {
      log_error("the last good settings stay in force: {}", error.what());
    }
    if (runs_.use_count() == 1 && std::exchange(has_run_, false))
      co_await in_small_pool([] { ::malloc_trim(0); });
    is_rereading_ = false;
  }

  void report_volume(bool is_mounted) {
    if (std::exchange(was_mounted_, is_mounted) && !is_mounted)
      log_error("this node has lost sight of the workspace root, and takes no runs");
    host_.report_volume(is_mounted);
  }

  ServeRequest request_;
  Workspace root_ = root_of(request_);
  std::optional<Volume> volume_ = volume_of(request_, root_);
  std::optional<VolumeWatch> volume_watch_{volume_};
  std::string token_ = configured_token();
  std::string generated_key_ = token_.empty() && request_.keys.empty() ? new_secret() : "";
  KeyRing keys_{request_.keys, token_ + generated_key_};
  Listener listener_;
  Metrics metrics_;
  Agent agent_;
  SessionHost host_;
  Api api_{{host_, agent_, keys_, metrics_, root_.root(), volume_watch_,
            seconds{request_.heartbeat_seconds}, request_.file_limits},
           listener_.host(),
           request_.allowed_hosts};
  asio::signal_set signals_;
  asio::cancellation_signal impatience_;
  /// Each run holds a copy.
  std::shared_ptr<const void> runs_ = std::make_shared<bool>();
  bool has_run_ = false;
  bool told_to_stop_ = false;
  bool is_rereading_ = false;
  bool was_mounted_ = true;
};

}  // namespace

int serve_command(const ServeRequest& request) {
  const JsonLog log;
  asio::io_context loop{1};
  Server server{loop, request};
  std::optional<std::exception_ptr> ending;
  asio::co_spawn(loop, server.run(), [&](std::exception_ptr error) { ending = std::move(error); });
  while (!ending) loop.run_one();
  if (*ending) std::rethrow_exception(*ending);
  return exit_success;
}

}  // namespace tenter::app
