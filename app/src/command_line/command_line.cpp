#include "command_line/command_line.hpp"

#include <csignal>

#include "assembly/no_links.hpp"
#include "command_line/request_flags.hpp"
#include "interactive/interactive.hpp"
#include "program/command_loop.hpp"
#include "program/exit_code.hpp"
#include "program/secret_variables.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

/// The commands, with the requests that their flags fill.
class CommandLine {
 public:
  /// With `only_hook` it knows no other command. Another agent waits for that one before each call,
  /// and declaring all flags takes longer than its answer does.
  explicit CommandLine(const CommandOptions& program, bool only_hook = false) {
    const SettingsFlags settings{program};
    const auto add_hook = [&] {
      add("hook", "Guard another agent, as its PreToolUse command hook", hook_command, {settings});
    };
    if (only_hook) {
      add_hook();
      return;
    }
    const SessionRequest session{.agent = {settings}};
    interactive_.session = session;
    Flags flags = parser.own_flags();
    add_flags(flags, interactive_);
    add("run", "Give an agent one task, or resume a session", run_command, {.session = session});
    add("sessions", "List or delete stored sessions", sessions_command);
    add("audit", "Show what a session did at each step, or search all sessions", audit_command);
    add("diff", "Show what a session changed", diff_command);
    add("undo", "Put back the files that a session changed", undo_command);
    add("fork", "Copy a session and its files, as they were at a step", fork_command);
    add("import", "Move the state folder's sessions into PostgreSQL", import_command);
    add("trust", "Trust this workspace's settings as they now are", trust_command);
    add("check", "Test a policy on given or stored calls, and run none", check_command, {settings});
    add_hook();
    add("serve", "Host sessions over HTTP, with a console", serve_command,
        {.agent = session.agent});
    add("acp", "Be an editor's agent, over ACP on stdio", acp_command, {.agent = session.agent});
    parser.start_group("mcp", "Look at the MCP servers, or log in to one");
    add("list", "Start each server, and show its state and tools", mcp_list_command);
    add("login", "Log in to a server that needs OAuth", mcp_login_command);
    add("logout", "Revoke and delete a server's login", mcp_logout_command);
    parser.start_group("keys", "Manage a server's keys");
    add("create", "Add a key, and print it", keys_create_command);
    add("list", "Show the keys' names, tenants and roles", keys_list_command);
    add("revoke", "Remove a key", keys_revoke_command);
    parser.start_group("hooks", "List the hooks, measure them, or see what they did");
    add("list", "Show the chain in order, with sources", hooks_list_command, {settings});
    add("bench", "Show what each hook costs a call", hooks_bench_command, {settings});
    add("report", "Show what each hook did in stored sessions", hooks_report_command, {settings});
  }

  Parser parser{
      "Runs LLM agents in real repositories, with a chain of hooks around every tool call.\n"
      "With no command, it starts an interactive session, which takes the options below.",
      [this] { return interactive_command(interactive_); }};

 private:
  template <class Request>
  void add(const char* name, const char* help, int (*command)(const Request&),
           Request initial = {}) {
    auto request = std::make_shared<Request>(std::move(initial));
    Flags flags = parser.add_command(name, help, [request, command] { return command(*request); });
    add_flags(flags, *request);
  }

  InteractiveRequest interactive_;
};

}  // namespace

std::vector<CommandHelp> help_of_commands() {
  return CommandLine{{}}.parser.help();
}

}  // namespace tenter::app

int tenter::run_command_line(int argc, char** argv, const CommandOptions& options) {
  using namespace app;
  send_logs_to_stderr();
  try {
    if (argc > 2 && argv[1] == no_links_flag) launch_without_links(argv + 2);
    // A closed pipe or a limit on file size must end the run in order, not the process at once.
    std::ignore = std::signal(SIGPIPE, SIG_IGN);
    std::ignore = std::signal(SIGXFSZ, SIG_IGN);
    for (const char* key : {"OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN",
                            "OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS",
                            "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"})
      hide_from_proc(key);
    const bool is_hook = argc > 1 && std::string_view{argv[1]} == "hook";
    return CommandLine{options, is_hook}.parser.run(argc, argv);
  } catch (const Interrupted&) {
    return exit_cancelled;
  } catch (const UsageError& error) {
    report_error(error.what());
    return exit_usage;
  } catch (const std::exception& error) {
    report_error(error.what());
    return exit_failure;
  }
}
