#pragma once

#include <map>

#include <tenter/io/condition.hpp>

#include "core/command_context.hpp"
#include "network/registries.hpp"
#include "proxy/proxy_server.hpp"

namespace tenter {

/// The hosts that the sandbox's settings list.
struct HostLists {
  std::vector<HostPattern> allowed;
  std::vector<HostPattern> denied;
};

/// Finds the way for each connection of one call. A host and port is decided, and looked up,
/// once, but a refusal lasts only for a while.
class HostRouter {
 public:
  /// Without a gate in `context`, only the lists and the registries allow anything. `report` may be
  /// null.
  HostRouter(HostLists lists, std::vector<Registry> registries,
             std::shared_ptr<CommandContext> context, std::shared_ptr<CommandReport> report);

  /// As `Router`. Must be awaited shielded.
  Task<ProxyRoute> route(Destination to, bool is_tunnel);

  /// What the lists and registries say of it, without `check_resolved`. It refers to the router.
  [[nodiscard]] ConnectionRequest request_for(const Destination& to) const;

  /// The ports of this machine's loopback that the lists and the registries name.
  [[nodiscard]] std::vector<Destination> local_ports() const;
  [[nodiscard]] bool has_allowed(const Destination& destination) const;

  std::string tenant;
  bool offers_credentials = false;
  /// Who refuses, as a refusal's first words.
  std::string_view refuser = "Tenter's sandbox";

 private:
  struct Decision {
    std::optional<ProxyRoute> route;
    Deadline expiry = Deadline::max();
    Condition made;
  };

  Task<ProxyRoute> decide(Destination to, bool is_tunnel);
  /// Gives the refusal, or nothing.
  Task<std::string> resolve(Destination to, bool is_named_by_rule, bool is_tunnel,
                            ProxyRoute& route);
  [[nodiscard]] std::string objection_to(const Destination& to, const std::string& address,
                                         AddressScope scope, bool is_named_by_rule) const;
  [[nodiscard]] const Registry* registry_for(const Destination& to) const;
  void tell_of(const Destination& to, std::string_view refusal);

  HostLists lists_;
  std::vector<Registry> registries_;
  std::shared_ptr<CommandContext> context_;
  std::shared_ptr<CommandReport> report_;
  std::map<std::string, Decision> decisions_;
  std::size_t refusals_ = 0;
};

}  // namespace tenter
