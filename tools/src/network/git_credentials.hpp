#pragma once

#include <tenter/io/random.hpp>
#include <tenter/tools/invocation.hpp>

#include "network/host_router.hpp"

namespace tenter {

/// Whether the call talks to a remote, and runs nothing but git and what only reads.
bool needs_git_credentials(const Invocation& call);

/// Answers git in the sandbox from the user's own credential helper, whose files stay hidden.
class GitCredentials {
 public:
  GitCredentials(std::shared_ptr<const HostRouter> router, std::shared_ptr<CommandReport> report)
      : router_{std::move(router)}, report_{std::move(report)} {}

  /// The value of `credential.helper` that asks at this port, with what it needs in `environment`.
  std::string helper(std::uint16_t port, std::vector<std::string>& environment) const;

  /// Takes and gives the lines of git-credential(1). It answers only for a host that the command
  /// has been allowed to reach.
  Task<std::string> answer(std::string question);

 private:
  std::shared_ptr<const HostRouter> router_;
  std::shared_ptr<CommandReport> report_;
  /// The session's other commands can reach the port too, but cannot read this one's environment.
  std::string token_ = random_id(32);
};

}  // namespace tenter
