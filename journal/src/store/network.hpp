#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/io/task.hpp>

namespace tenter {

/// Where a node stands with the database.
struct NodeStatus {
  /// Names its lease. Once another node has ended that, it gets a new one under a new name.
  std::string node;
  /// The lease has not run out, so the node's sessions cannot have been taken over.
  bool is_sure = true;
  /// The latest renewal went through, and was not long ago.
  bool is_connected = true;
};

/// How a lease learns that its node hangs. Both are called on the lease's own thread.
struct HangWatch {
  /// Whether one of the node's loops has been stuck for so long. The lease is then not renewed.
  std::function<bool(Duration)> has_hung_for;
  /// Called with the same time, again and again, once the lease has run out for that reason.
  std::function<void(Duration)> stop_tools;
};

/// How hosts that share a database hear of each other. A notice may be lost, so it only hastens
/// what the tables say. Those of one sender keep their order. One loop listens, and any thread may
/// call the rest.
class Network {
 public:
  virtual ~Network() = default;

  [[nodiscard]] virtual NodeStatus status() const = 0;
  /// The watch is used until the network goes.
  virtual void watch_for_hangs(HangWatch watch) = 0;
  /// A notice has no line break.
  virtual void tell(std::string_view node, std::string_view notice) = 0;
  virtual void tell_others(std::string_view notice) = 0;
  /// Waits for notices. Gives none if cancelled.
  virtual Task<std::vector<std::string>> listen() = 0;
};

}  // namespace tenter
