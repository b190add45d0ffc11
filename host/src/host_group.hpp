#pragma once

#include <memory>

#include <tenter/host/session_host.hpp>

namespace tenter {

class Node;
class SqlStore;

/// While it lives, the hosts that are made on its journal are one node, with a loop and a thread
/// for each host. They share one lease and one set of limits, and any of them takes any request.
///
/// Make all the hosts, and then start one after another, the first one last. Drain them at the same
/// time, and destroy none until all the loops have stopped.
class HostGroup {
 public:
  /// A session always runs on the same loop. With `keeps_tenants_together`, all of a tenant's do.
  HostGroup(const Journal& journal, const HostLimits& limits, bool keeps_tenants_together);

  /// Whether one of the loops has been stuck for so long. These two are for any loop.
  [[nodiscard]] bool has_hung_for(Duration time) const;
  /// False while the journal takes no writes, as on a full disk.
  [[nodiscard]] Task<bool> can_write() const;

 private:
  std::shared_ptr<SqlStore> store_;
  std::shared_ptr<Node> node_;
};

}  // namespace tenter
