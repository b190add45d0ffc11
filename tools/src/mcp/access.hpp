#pragma once

#include <memory>
#include <string>

#include "mcp/link.hpp"
#include "mcp/oauth/challenge.hpp"
#include "mcp/oauth/token_source.hpp"

// Which servers are logged in to, and what to tell the user when one refuses access.
namespace tenter::mcp {

/// A refusal that `tenter mcp login` can cure. The message gives the command.
class LoginNeeded : public Failure {
 public:
  LoginNeeded(oauth::Challenge given, const std::string& message)
      : Failure{Kind::unreachable, message}, challenge{std::move(given)} {}

  oauth::Challenge challenge;
};

/// Whether it is on HTTP, and has no `Authorization` of the user's own.
bool takes_login(const McpServerSpec& spec);

/// Null unless it `takes_login` and there is a state folder.
std::shared_ptr<oauth::TokenSource> token_source_for(const McpServerSpec& spec,
                                                     const McpOptions& options);

/// Empty where `token_source_for` gives null.
std::string login_command(const McpServerSpec& spec, const McpOptions& options);

/// A response of 401 or 403.
struct Refusal {
  unsigned status = 0;
  oauth::Challenge challenge;
  /// The status and the start of the body, for the message.
  std::string answer;
  bool had_login = false;
};

/// Throws `LoginNeeded` or another `Failure`. `command` is from `login_command`.
[[noreturn]] void throw_refusal(const Refusal& refusal, const std::string& command);

/// How the server refuses a client that has no token; empty if it lets one list its tools. Must be
/// awaited shielded. Throws like `Link::ask`.
Task<oauth::Challenge> challenge_of(McpServerSpec spec, McpOptions options);

}  // namespace tenter::mcp
