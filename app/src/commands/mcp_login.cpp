#include <fmt/ranges.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/environment.hpp>
#include <tenter/io/text.hpp>
#include <tenter/tools/redaction.hpp>

#include "assembly/assembly.hpp"
#include "commands/mcp_redirect.hpp"
#include "commands/policy_commands.hpp"
#include "log/log.hpp"
#include "mcp/access.hpp"
#include "mcp/oauth/token_endpoint.hpp"
#include "policy/server_setup.hpp"
#include "program/exit_code.hpp"
#include "server/services/volume.hpp"
#include "settings/folders.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;

/// The server, and whose login to it is meant.
struct Target {
  McpServerSpec spec;
  McpOptions options;
};

McpServerSpec spec_of(const McpLogoutRequest& request, const Settings& settings) {
  if (!request.url.empty()) {
    try {
      return McpServer{{.name = request.name, .url = request.url}}.spec();
    } catch (const std::invalid_argument& mistake) {
      throw UsageError{mistake.what()};
    }
  }
  std::vector<std::string_view> names;
  for (const ConfiguredServer& server : settings.servers) {
    names.emplace_back(server.spec.name);
    if (server.spec.name != request.name) continue;
    if (server.problem.empty()) return server.spec;
    throw UsageError{fmt::format("{} is left out: {}", request.name, server.problem)};
  }
  throw UsageError{fmt::format(
      "the settings and the trusted .mcp.json name no MCP server \"{}\"{}{}. If your editor "
      "provides it, give its address with --url.",
      request.name, names.empty() ? "" : ", only ", fmt::join(names, ", "))};
}

/// As a server resolves it. It exists only once the tenant has had a session.
fs::path tenant_folder_of(const std::string& given) {
  const fs::path folder = (weakly_canonical(fs::absolute(given)) / "").parent_path();
  if (is_directory(folder.parent_path())) return folder;
  throw UsageError{fmt::format("{} does not exist; give --tenant-folder as WORKSPACE_ROOT/TENANT",
                               folder.parent_path().string())};
}

Target target_of(const McpLogoutRequest& request) {
  const Agent agent = Agent::from_settings(request.settings.dry_run_options());
  const Settings& settings = policy_of(agent).settings();
  Target target{placed_in(spec_of(request, settings), agent.workspace().root())};
  if (target.spec.url.empty()) {
    throw UsageError{
        fmt::format("{} is a command, which has no login; give it a token in env", request.name)};
  }
  target.options = options_for(target.spec, settings, {});
  target.options.secrets = worth_redacting(std::move(target.options.secrets));
  std::optional<fs::path> shared;
  if (!request.tenant_folder.empty()) {
    const fs::path folder = tenant_folder_of(request.tenant_folder);
    target.options.tenant = folder;
    if (request.settings.state_dir.empty()) shared = Volume::state_around(folder / "workspace");
  }
  target.options.state_folder = shared ? *shared : state_folder(request.settings.state_dir);
  return target;
}

void log_in(CommandLoop& loop, const Target& target, const McpLoginRequest& request) {
  RedirectReceiver receiver{loop, target.spec.oauth.callback_port};
  const oauth::Challenge challenge =
      loop.run(shielded(mcp::challenge_of(target.spec, target.options)));
  oauth::Authorization authorization = loop.run(oauth::Authorization::begin(
      target.spec, {target.spec, target.options},
      {challenge, receiver.uri(), fmt::to_string(fmt::join(request.scopes, " "))}));

  Screen::err().write(fmt::format("To log in to {}, open this address in a browser:\n\n",
                                  printable_line(target.spec.name)));
  Screen::out().write(printable_line(authorization.url()) + '\n');
  Screen::err().write(
      "\nIf the browser is on another machine, it ends at a page on localhost that does not load.\n"
      "Paste that page's address here.\n");
  if (!request.no_browser) open_browser(authorization.url());
  loop.run(authorization.finish(receiver.wait(authorization)));
}

Task<std::optional<oauth::Login>> take_login(oauth::LoginFile file) {
  if (!co_await file.load()) co_return std::nullopt;
  const Descriptor lock = co_await file.lock();
  std::optional<oauth::Login> login = co_await file.load();
  co_await file.remove();
  co_return login;
}

}  // namespace

int mcp_login_command(const McpLoginRequest& request) {
  Target target = target_of(request);
  const std::string name = printable_line(request.name);
  if (!mcp::takes_login(target.spec)) {
    throw UsageError{fmt::format(
        "{} is sent the Authorization header or the password of its entry; remove that to log in",
        name)};
  }
  McpOAuth& oauth = target.spec.oauth;
  if (oauth.client_secret.empty()) oauth.client_secret = environment_variable("MCP_CLIENT_SECRET");

  CommandLoop loop;
  try {
    log_in(loop, target, request);
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    throw std::runtime_error{
        fmt::format("cannot log in to {}: {}", name,
                    printable_line(with_markers_for(target.options.secrets, error.what())))};
  }
  Screen::err().write(fmt::format("Logged in to {}.\n", name));
  return exit_success;
}

int mcp_logout_command(const McpLogoutRequest& request) {
  const Target target = target_of(request);
  const std::string name = printable_line(request.name);
  CommandLoop loop;
  const auto login = loop.run(take_login({target.spec, target.options}));
  try {
    if (login) loop.run(oauth::revoke(*login));
  } catch (const std::runtime_error& error) {
    log_warning("the tokens are deleted here, but {} did not revoke them ({}); do that there",
                printable_line(login->issuer), printable_line(error.what()));
  }
  Screen::err().write(login ? fmt::format("Logged out of {}.\n", name)
                            : fmt::format("There is no login to {}.\n", name));
  return exit_success;
}

}  // namespace tenter::app
