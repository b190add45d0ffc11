#include "mcp/access.hpp"

#include <algorithm>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "mcp/catalogue.hpp"
#include "mcp/negotiation.hpp"
#include "text/shell_quoting.hpp"

namespace tenter::mcp {
namespace {

bool uses_logins(const McpServerSpec& spec, const McpOptions& options) {
  return !options.state_folder.empty() && takes_login(spec);
}

}  // namespace

bool takes_login(const McpServerSpec& spec) {
  const auto authorizes = [](const auto& header) {
    return boost::iequals(header.first, "Authorization") && !trimmed(header.second).empty();
  };
  return !spec.url.empty() && Url::parse(spec.url, "its url").credentials.empty() &&
         std::ranges::none_of(spec.headers, authorizes);
}

std::shared_ptr<oauth::TokenSource> token_source_for(const McpServerSpec& spec,
                                                     const McpOptions& options) {
  if (!uses_logins(spec, options)) return nullptr;
  return std::make_shared<oauth::TokenSource>(oauth::LoginFile{spec, options});
}

/// People paste the command into a shell, and a server chooses the scopes that are added to it.
std::string login_command(const McpServerSpec& spec, const McpOptions& options) {
  if (!uses_logins(spec, options)) return {};
  std::string command = "tenter mcp login " + shell_argument(spec.name);
  if (!options.tenant.empty()) command += " --tenant-folder " + shell_argument(options.tenant);
  return command;
}

void throw_refusal(const Refusal& refusal, const std::string& command) {
  const oauth::Challenge& challenge = refusal.challenge;
  const std::string refused = fmt::format("it refused access ({})", refusal.answer);
  if (command.empty())
    throw Failure{Failure::Kind::unreachable, refused + "; it needs a valid token in a header"};
  if (challenge.error == "insufficient_scope" && !challenge.scope.empty()) {
    throw LoginNeeded{challenge,
                      fmt::format("it needs a login with more rights; run: {} --scope {}", command,
                                  shell_argument(preview(challenge.scope, 500)))};
  }
  if (refusal.had_login && refusal.status == 403) {
    throw Failure{Failure::Kind::unreachable,
                  fmt::format("{}; to use another account, run: {}", refused, command)};
  }
  if (refusal.had_login)
    throw LoginNeeded{challenge, "its login has expired or been revoked; run: " + command};
  if (challenge.is_bearer) throw LoginNeeded{challenge, "it needs a login; run: " + command};
  throw LoginNeeded{challenge, fmt::format("{}; give it a valid token in a header, or run: {}",
                                           refused, command)};
}

Task<oauth::Challenge> challenge_of(McpServerSpec spec, McpOptions options) {
  const Deadline deadline = deadline_after(spec.start_timeout);
  oauth::Challenge challenge;
  std::shared_ptr<Link> link;
  try {
    const Agreement agreed = co_await connect(spec, options, nullptr, deadline);
    link = agreed.link;
    co_await list_tools(*link, deadline);
  } catch (const LoginNeeded& refusal) {
    challenge = refusal.challenge;
  }
  if (link) co_await link->close(std::chrono::seconds{1});
  co_return challenge;
}

}  // namespace tenter::mcp
