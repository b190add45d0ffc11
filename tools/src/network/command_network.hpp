#pragma once

#include <tenter/tools/invocation.hpp>

#include "async/background.hpp"
#include "network/host_router.hpp"

namespace tenter {

class SessionLink;
class SessionNetwork;

/// One command's place in its session's network, and its own port of Tenter's proxy there. The port
/// tells the proxy which call is speaking. Its tasks must be awaited shielded.
class CommandNetwork {
 public:
  /// With no `router`, the command has only the session's loopback. Throws `std::system_error`.
  Task<> open(const Invocation& call, std::shared_ptr<HostRouter> router,
              std::shared_ptr<CommandReport> report);
  /// After the command's end.
  Task<> close();

  /// For the child that becomes the sandbox.
  [[nodiscard]] bool enter() const;

  /// For the command: the variables that lead to the proxy, and git's `credential.helper`, if any.
  std::vector<std::string> environment;
  std::string git_helper;

 private:
  std::weak_ptr<SessionLink> session_;
  std::shared_ptr<SessionNetwork> network_;
  std::shared_ptr<HostRouter> router_;
  Background listeners_;
  Background connections_;
};

}  // namespace tenter
