#include "network/command_network.hpp"

#include <sys/resource.h>

#include <ranges>
#include <set>

#include <fmt/format.h>

#include <tenter/io/blocking.hpp>

#include "async/blocking.hpp"
#include "async/idle_keeper.hpp"
#include "core/calls.hpp"
#include "network/git_credentials.hpp"
#include "network/tenant_places.hpp"
#include "process/network_namespace.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;
using Family = NetworkNamespace::Family;
using Space = std::shared_ptr<const NetworkNamespace>;

/// For what a command sent just before its end.
constexpr Duration closing_grace = 200ms;

Task<> holding(Task<> connection, [[maybe_unused]] std::shared_ptr<void> place) {
  co_await std::move(connection);
}

/// Starts the connection once there is a place for it. Its listener takes no other meanwhile.
Task<> admit(Task<> connection, Background& connections, std::string tenant) {
  static TenantPlaces places;
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  const std::size_t share =
      std::clamp<std::size_t>(descriptors.rlim_cur / (tenant.empty() ? 4 : 32), 8, 1024);
  const std::shared_ptr<void> place = co_await places.take(tenant, share);
  if (!place) co_return;
  connections.spawn(co_await asio::this_coro::executor, holding(std::move(connection), place));
}

Router router_of(std::shared_ptr<HostRouter> router) {
  return [router = std::move(router)](Destination to, bool is_tunnel) {
    return router->route(std::move(to), is_tunnel);
  };
}

std::vector<std::string> proxy_variables(std::uint16_t port) {
  std::vector<std::string> entries;
  // Python's httpx fails at once if ALL_PROXY names SOCKS. The port speaks both.
  for (const char* name : {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy",
                           "all_proxy", "YARN_HTTPS_PROXY"})
    entries.push_back(fmt::format("{}=http://127.0.0.1:{}", name, port));
  entries.push_back(fmt::format("SOCKS_PROXY=socks5h://127.0.0.1:{}", port));
  for (const char* name : {"NO_PROXY", "no_proxy"})
    entries.push_back(fmt::format("{}=localhost,.localhost,127.0.0.1,0.0.0.0,::1", name));
  entries.emplace_back("NODE_USE_ENV_PROXY=1");
  for (const char* name : {"MAVEN_OPTS", "GRADLE_OPTS"}) {
    entries.push_back(fmt::format(
        "{0}=-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort={1} -Dhttps.proxyHost=127.0.0.1 "
        "-Dhttps.proxyPort={1} -Daether.connector.http.useSystemProperties=true",
        name, port));
  }
  return entries;
}

}  // namespace

/// The loopback that a session's running commands share, with the ports of the machine's own that
/// are forwarded into it. One that has no commands only offers its namespace to the next.
class SessionNetwork {
 public:
  explicit SessionNetwork(Space given) : space{std::move(given)} {}

  Task<> forward(Destination port, std::string tenant) {
    if (!forwarded_.insert(port.port).second) co_return;
    for (const Family family : {Family::v4, Family::v6}) {
      auto listener = co_await blocking([&] { return space->listen(port.port, family); });
      if (!listener.socket) continue;
      const auto serve = [this, port, tenant](Descriptor client) {
        return admit(serve_forwarded_client(std::move(client), port, router_of(router_for(port))),
                     connections_, tenant);
      };
      listeners_.spawn(co_await asio::this_coro::executor,
                       accept_clients(std::move(listener.socket), serve));
    }
  }

  Task<> close() {
    co_await listeners_.finish(Clock::now());
    co_await connections_.finish(deadline_after(closing_grace));
  }

  const Space space;
  /// Of the running commands, the latest last; and the latest of all.
  std::vector<std::shared_ptr<HostRouter>> routers;
  std::shared_ptr<HostRouter> latest_router;
  std::size_t commands = 0;

 private:
  /// Nothing tells which command has connected to a forwarded port.
  [[nodiscard]] std::shared_ptr<HostRouter> router_for(const Destination& port) const {
    for (const auto& router : routers | std::views::reverse) {
      if (std::ranges::count(router->local_ports(), port.port, &Destination::port) > 0)
        return router;
    }
    return routers.empty() ? latest_router : routers.back();
  }

  std::set<std::uint16_t> forwarded_;
  Background listeners_;
  Background connections_;
};

Task<> CommandNetwork::open(const Invocation& call, std::shared_ptr<HostRouter> router,
                            std::shared_ptr<CommandReport> report) {
  const auto executor = co_await asio::this_coro::executor;
  const auto session = root_of(session_of(call));
  session_ = session;
  if (session) network_ = session->network.lock();
  Space space = network_ ? network_->space : nullptr;
  if (network_ && network_->commands == 0) {
    stop_keeping(std::exchange(network_, nullptr));
    session->network.reset();
  }
  if (network_) ++network_->commands;
  NetworkNamespace::Listener proxy;
  NetworkNamespace::Listener helper;
  co_await slow_blocking([&] {
    // In a used one, an earlier command's closed connection might still hold its port.
    if (!network_ && !(space && space->is_unused())) space = std::make_shared<NetworkNamespace>();
    if (router) proxy = space->listen(0);
    if (router && !proxy.socket) throw_errno("cannot open the proxy's port", EMFILE);
    if (router && router->offers_credentials) helper = space->listen(0);
  });
  if (!network_) {
    network_ = std::make_shared<SessionNetwork>(std::move(space));
    network_->commands = 1;
    if (session) session->network = network_;
  }
  if (!router) co_return;

  network_->routers.push_back(network_->latest_router = router_ = router);
  for (const Destination& port : router->local_ports())
    co_await network_->forward(port, call.tenant());
  environment = proxy_variables(proxy.port);
  const auto serve = [this, router, tenant = call.tenant()](Descriptor client) {
    return admit(serve_proxy_client(std::move(client), router_of(router)), connections_, tenant);
  };
  listeners_.spawn(executor, accept_clients(std::move(proxy.socket), serve));
  if (!helper.socket) co_return;

  GitCredentials credentials{router, report};
  git_helper = credentials.helper(helper.port, environment);
  const auto answer = [credentials](std::string question) mutable {
    return credentials.answer(std::move(question));
  };
  const auto serve_git = [answer](Descriptor client) {
    return serve_question(std::move(client), answer);
  };
  listeners_.spawn(executor, accept_clients(std::move(helper.socket), serve_git));
}

Task<> CommandNetwork::close() {
  if (!network_) co_return;
  co_await listeners_.finish(Clock::now());
  co_await connections_.finish(deadline_after(closing_grace));
  const std::shared_ptr<SessionNetwork> network = std::move(network_);
  std::erase(network->routers, router_);
  if (--network->commands > 0) co_return;
  co_await network->close();
  const auto session = session_.lock();
  if (!session || session->network.lock() != network) co_return;
  const auto idle = std::make_shared<SessionNetwork>(network->space);
  session->network = idle;
  keep_while_idle(idle);
}

bool CommandNetwork::enter() const {
  return network_->space->enter();
}

}  // namespace tenter
