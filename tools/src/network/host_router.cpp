#include "network/host_router.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "async/blocking.hpp"
#include "async/clock.hpp"
#include "http/proxy.hpp"
#include "log/log.hpp"
#include "network/tenant_places.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_destinations = 1'000;
constexpr std::size_t max_told_refusals = 10;
/// At once, for one tenant. Each takes a thread, and cannot be stopped.
constexpr std::size_t max_look_ups = 16;
/// A background command tries again when a name has come to resolve, or the user has said yes.
constexpr Duration refusal_lifetime = std::chrono::seconds{30};

const HostPattern* first_match(const std::vector<HostPattern>& patterns, const Destination& to) {
  const auto found =
      std::ranges::find_if(patterns, [&](const HostPattern& host) { return host.matches(to); });
  return found == patterns.end() ? nullptr : &*found;
}

/// For a call outside a run.
Task<std::string> decide_by_lists(ConnectionRequest request) {
  if (!request.denied_by.empty()) co_return "It is listed in sandbox.network.deny.";
  if (std::string refusal = request.check_literal(false); !refusal.empty()) co_return refusal;
  if (request.allowed_by.empty()) co_return "It is not listed in sandbox.network.allow.";
  co_return co_await request.check_resolved(false);
}

}  // namespace

HostRouter::HostRouter(HostLists lists, std::vector<Registry> registries,
                       std::shared_ptr<CommandContext> context,
                       std::shared_ptr<CommandReport> report)
    : lists_{std::move(lists)},
      registries_{std::move(registries)},
      context_{std::move(context)},
      report_{std::move(report)} {}

Task<ProxyRoute> HostRouter::route(Destination to, bool is_tunnel) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  if (decisions_.size() == max_destinations && !decisions_.contains(to.text())) {
    const ProxyRoute none{.refusal = "One command may reach at most 1,000 hosts and ports."};
    tell_of(to, none.refusal);
    co_return none;
  }
  const auto [entry, is_new] = decisions_.try_emplace(to.text());
  Decision& decision = entry->second;
  if (is_new || (decision.route && Clock::now() >= decision.expiry)) {
    decision.route.reset();
    decision.route = co_await decide(to, is_tunnel);
    decision.expiry =
        decision.route->refusal.empty() ? Deadline::max() : deadline_after(refusal_lifetime);
    decision.made.notify_all();
  }
  while (!decision.route && !is_cancelled(caller)) co_await decision.made.wait();
  co_return decision.route.value_or(ProxyRoute{.refusal = "The command has ended."});
}

ConnectionRequest HostRouter::request_for(const Destination& to) const {
  ConnectionRequest request{.to = to, .offers_credentials = offers_credentials};
  if (const HostPattern* entry = first_match(lists_.denied, to))
    request.denied_by = "sandbox.network.deny:" + entry->text();
  if (registry_for(to)) request.allowed_by = "registry";
  if (const HostPattern* entry = first_match(lists_.allowed, to))
    request.allowed_by = "sandbox.network.allow:" + entry->text();
  request.check_literal = [this, to](bool is_named) {
    return objection_to(to, to.host, scope_of(to.host).value_or(AddressScope::global), is_named);
  };
  return request;
}

Task<ProxyRoute> HostRouter::decide(Destination to, bool is_tunnel) {
  ProxyRoute route;
  ConnectionRequest request = request_for(to);
  request.check_resolved = [&](bool is_named) { return resolve(to, is_named, is_tunnel, route); };

  std::string refusal;
  try {
    Task<std::string> deciding =
        context_->gate ? context_->gate->decide(request) : decide_by_lists(request);
    refusal = co_await std::move(deciding);
  } catch (const std::exception&) {
    refusal = current_exception_text();
  }
  if (refusal.empty()) {
    context_->has_connected = true;
    co_return route;
  }
  if (!is_cancelled(co_await asio::this_coro::cancellation_state)) tell_of(to, refusal);
  co_return ProxyRoute{
      .refusal = fmt::format("{} refused the connection to {}. {}", refuser, to.text(), refusal)};
}

Task<std::string> HostRouter::resolve(Destination to, bool is_named_by_rule, bool is_tunnel,
                                      ProxyRoute& route) {
  route.next_proxy =
      proxy_for({.secure = is_tunnel && to.port != 80, .host = to.host, .port = to.port});
  static TenantPlaces look_ups;
  const std::shared_ptr<void> place = co_await look_ups.take(tenant, max_look_ups);
  if (!place) co_return "The command has ended.";
  co_return co_await slow_blocking([&] {
    // A name is left to the next proxy, which may be the only one that can look it up.
    route.addresses = look_up(route.next_proxy ? route.next_proxy->host : to.host);
    std::string refusal;
    if (route.next_proxy) return refusal;
    std::erase_if(route.addresses, [&](const std::string& address) {
      AddressScope scope = scope_of(address).value();
      if (scope == AddressScope::global && is_own_address(address))
        scope = AddressScope::private_network;
      const std::string objection = objection_to(to, address, scope, is_named_by_rule);
      if (!objection.empty()) refusal = objection;
      return !objection.empty();
    });
    return route.addresses.empty() ? refusal : std::string{};
  });
}

/// A name that the user has listed vouches for an address of the local network, as an intranet's
/// does. Whoever runs that name's DNS must not get as far as this machine or its cloud's metadata.
std::string HostRouter::objection_to(const Destination& to, const std::string& address,
                                     AddressScope scope, bool is_named_by_rule) const {
  const auto is_listed = [&](const Destination& destination) {
    return std::ranges::any_of(lists_.allowed,
                               [&](const HostPattern& host) { return host.names(destination); });
  };
  const Destination dialled{address, to.port};
  if (std::ranges::any_of(lists_.denied,
                          [&](const HostPattern& host) { return host.names(dialled); }))
    return fmt::format("Its address {} is listed in sandbox.network.deny.", address);
  const Registry* registry = registry_for(to);
  const bool is_named = is_named_by_rule || is_listed(to) || (registry && registry->is_configured);
  const bool is_literal = scope_of(to.host).has_value();
  if (scope == AddressScope::global || is_listed(dialled) || (is_named && is_literal) ||
      (scope == AddressScope::private_network && (is_named || registry)) ||
      (scope == AddressScope::loopback && registry && registry->is_configured))
    return {};
  return fmt::format(
      R"({} is {}, which no mode or approval opens. The user can add "{}" to sandbox.network.allow.)",
      is_literal ? "That" : "Its address " + address,
      scope == AddressScope::loopback ? "the machine that Tenter runs on" : "on the local network",
      scope == AddressScope::private_network ? to.text() : dialled.text());
}

const Registry* HostRouter::registry_for(const Destination& to) const {
  const auto found = std::ranges::find_if(
      registries_, [&](const Registry& registry) { return registry.host.matches(to); });
  return found == registries_.end() ? nullptr : &*found;
}

std::vector<Destination> HostRouter::local_ports() const {
  std::vector<Destination> ports;
  const auto add = [&](const HostPattern& host) {
    if (auto port = host.local_port()) ports.push_back(std::move(*port));
  };
  std::ranges::for_each(lists_.allowed, add);
  std::ranges::for_each(registries_, add, &Registry::host);
  return ports;
}

bool HostRouter::has_allowed(const Destination& destination) const {
  const HostPattern host{destination};
  return std::ranges::any_of(decisions_, [&](const auto& entry) {
    const std::optional<ProxyRoute>& route = entry.second.route;
    return route && route->refusal.empty() &&
           (entry.first == destination.text() ||
            (host.local_port() && HostPattern{entry.first}.matches(destination)));
  });
}

void HostRouter::tell_of(const Destination& to, std::string_view refusal) {
  if (++refusals_ > max_told_refusals) return;
  const std::string news = fmt::format("refused the connection to {}. {}", to.text(), refusal);
  if (report_) append_line(report_->notes, fmt::format("[The sandbox {}]", news));
  log_warning("{} {}", report_ ? "the sandbox" : refuser, printable_line(news));
}

}  // namespace tenter
