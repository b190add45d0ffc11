#include <algorithm>

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "assembly/assembly.hpp"
#include "commands/policy_commands.hpp"
#include "program/command_loop.hpp"
#include "program/exit_code.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

struct Report {
  const ConfiguredServer* server;
  McpStatus status;
  /// A rule denies all of its tools, so it was not started.
  bool is_denied = false;

  [[nodiscard]] std::string_view state() const {
    if (is_denied) return "denied";
    if (status.needs_login) return "needs_login";
    return status.error.empty() ? "ready" : "failed";
  }
  [[nodiscard]] std::string_view transport() const {
    return server->spec.command.empty() ? "http" : "stdio";
  }
};

std::vector<Report> reports_on(const Policy& policy) {
  CommandLoop loop;
  std::vector<McpStatus> statuses;
  try {
    statuses = loop.run(start_servers(policy.allowed(policy.servers())));
  } catch (const Interrupted&) {
    loop.run(policy.close());  // A login that is being refreshed would be lost.
    throw;
  }
  loop.run(policy.close());

  std::vector<Report> reports;
  for (const ConfiguredServer& server : policy.settings().servers) {
    const auto found = std::ranges::find(statuses, server.spec.name, &McpStatus::name);
    reports.push_back(
        found != statuses.end()
            ? Report{&server, *found}
            : Report{&server, {server.spec.name, server.problem}, server.problem.empty()});
  }
  return reports;
}

void print_servers_as_json(const Report& report, const PermissionGuard& guard) {
  json::array tools;
  for (const McpTool& listed : report.status.tools) {
    tools.push_back({{"name", listed.tool.name()},
                     {"server_name", listed.name},
                     {"description", listed.description},
                     {"denied", guard.hides(listed.tool.name())}});
  }
  Screen::out().write_json({{"name", report.status.name},
                            {"transport", report.transport()},
                            {"source", to_utf8(report.server->source)},
                            {"state", report.state()},
                            {"protocol_version", report.status.protocol_version},
                            {"logged_in", report.status.is_logged_in},
                            {"resources", report.status.has_resources},
                            {"error", report.status.error},
                            {"tools", std::move(tools)}});
}

void print_servers(const Report& report, const PermissionGuard& guard) {
  Screen& out = Screen::out();
  const McpStatus& status = report.status;
  out.write(fmt::format(
      "{}  {}  {}\n", out.paint(Colour::bold, printable_line(status.name)),
      out.paint(report.state() == "ready" ? Colour::green : Colour::red, report.state()),
      out.paint(Colour::dim,
                fmt::format("{}{}{}{}{}, from {}", report.transport(),
                            status.protocol_version.empty() ? "" : ", MCP ",
                            status.protocol_version, status.is_logged_in ? ", logged in" : "",
                            status.has_resources ? ", with resources" : "",
                            printable_line(report.server->source)))));
  if (!status.error.empty()) out.write(fmt::format("  {}\n", printable_line(status.error)));
  std::size_t width = 0;
  for (const McpTool& listed : status.tools) width = std::max(width, listed.tool.name().size());
  for (const McpTool& listed : status.tools) {
    const std::string_view about = listed.description;
    out.write(fmt::format("  {:{}}  {}\n", listed.tool.name(), width,
                          guard.hides(listed.tool.name())
                              ? out.paint(Colour::red, "denied by a rule")
                              : excerpt(about.substr(0, about.find('\n')), 70)));
  }
}

}  // namespace

int mcp_list_command(const McpListRequest& request) {
  const Agent agent = Agent::from_settings(request.settings.dry_run_options());
  const Policy& policy = policy_of(agent);
  const std::vector<Report> reports = reports_on(policy);
  if (reports.empty() && !request.json)
    Screen::out().write(
        "No MCP servers apply. Name them under mcpServers, in settings or a trusted .mcp.json.\n");
  for (const Report& report : reports)
    (request.json ? print_servers_as_json : print_servers)(report, policy.guard());
  const auto has_failed = [](const Report& report) { return !report.status.error.empty(); };
  return std::ranges::any_of(reports, has_failed) ? exit_failure : exit_success;
}

}  // namespace tenter::app
