#include "commands/command_line.hpp"

#include <csignal>
#include <functional>

#include <CLI/CLI.hpp>

#include "acp/acp.hpp"
#include "commands/command_loop.hpp"
#include "commands/exit_code.hpp"
#include "commands/history.hpp"
#include "commands/hosting.hpp"
#include "commands/policy_commands.hpp"
#include "commands/run.hpp"
#include "interactive/interactive.hpp"
#include "server/no_links.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

/// A subcommand's flags, in one line each.
class Flags {
 public:
  explicit Flags(CLI::App* command) : command_{command} {}

  CLI::Option* text(const char* name, std::string& value, const char* type, const char* help) {
    // An unset shell variable must not pass for a flag left out.
    const auto not_empty = [](const std::string& given) {
      return given.empty() ? "it is empty" : "";
    };
    return command_->add_option(name, value, help)->type_name(type)->check(not_empty);
  }

  void texts(const char* name, std::vector<std::string>& values, const char* type,
             const char* help) {
    command_->add_option(name, values, help)->type_name(type)->allow_extra_args(false);
  }

  CLI::Option* toggle(const char* name, bool& value, const char* help) {
    return command_->add_flag(name, value, help);
  }

  template <class Number>
  CLI::Option* number(const char* name, Number& value, int minimum, const char* help) {
    const auto in_range = [minimum](const std::string& given) -> std::string {
      Number parsed{};
      if (CLI::detail::lexical_cast(given, parsed) && std::cmp_greater_equal(parsed, minimum) &&
          std::in_range<std::int64_t>(parsed))
        return "";
      return given + " is not a whole number of at least " + std::to_string(minimum);
    };
    CLI::Option* option = command_->add_option(name, value, help)->type_name("N")->check(in_range);
    return value > 0 ? option->capture_default_str() : option;
  }

 private:
  CLI::App* command_;
};

void add_state_flag(Flags& flags, std::string& state_dir) {
  flags.text("--state-dir", state_dir, "DIR",
             "Where sessions are kept (default: TENTER_STATE_DIR, then ~/.local/state/tenter)");
}

CLI::Option* add_database_flag(Flags& flags, std::string& url) {
  return flags.text("--database", url, "URL",
                    "postgresql://USER@HOST/NAME, in place of the state folder's journal");
}

void add_mode_flag(Flags& flags, SettingsSources& sources) {
  flags.text("--permission-mode", sources.permission_mode, "MODE",
             "default, acceptEdits, plan, dontAsk or bypassPermissions");
}

void add_named_file_flags(Flags& flags, SettingsSources& sources) {
  flags.texts("--settings", sources.files, "FILE", "A trusted settings file; repeatable");
  flags.texts("--claude-settings", sources.claude_files, "FILE",
              "The same, in Claude Code's format");
  add_state_flag(flags, sources.state_dir);
}

void add_file_flags(Flags& flags, SettingsSources& sources) {
  add_named_file_flags(flags, sources);
  flags.toggle("--trust", sources.trust_workspace, "Trust the workspace's settings, this once");
}

void add_settings_flags(Flags& flags, SettingsSources& sources) {
  flags.text("--workspace", sources.workspace, "DIR", "The folder to work in (default: this one)");
  add_mode_flag(flags, sources);
  add_file_flags(flags, sources);
}

void add_session_flags(Flags& flags, SessionChoice& choice) {
  flags.text("id", choice.id, "ID", "The session (default: the workspace's latest)");
  flags.text("--workspace", choice.workspace, "DIR",
             "Whose latest session (default: this folder's)");
  add_state_flag(flags, choice.state_dir);
  add_database_flag(flags, choice.database);
}

void add_model_flags(Flags& flags, ModelChoice& model) {
  flags.text("--model", model.spec, "PROVIDER:NAME",
             "openai:, anthropic: or responses:NAME, or script:FILE (default: TENTER_MODEL, then "
             "settings)");
  flags.text("--base-url", model.base_url, "URL", "The model's server, with its /v1");
  flags.text("--reasoning-effort", model.reasoning_effort, "LEVEL",
             "none, minimal, low, medium, high, xhigh or max");
  flags.number("--max-output-tokens", model.max_output_tokens, 1, "The most for one reply");
  flags.texts("--header", model.headers, "'NAME: VALUE'",
              "For each request to the model; repeatable");
  flags.text("--extra-body", model.extra_body, "JSON",
             "Fields to merge into each request; null removes one");
  flags.number("--idle-timeout", model.idle_seconds, 1, "Seconds that the model may be silent");
}

void add_run_flags(Flags& flags, AgentChoice& agent) {
  flags.text("--system-prompt", agent.system_prompt, "TEXT",
             "In place of the usual one; rules and skills still follow");
  flags.texts("--append-system-prompt", agent.appended_prompts, "TEXT", "After it; repeatable");
  flags.number("--max-steps", agent.limits.max_steps, 1, "Stop a run after this many replies");
  flags.number("--token-budget", agent.limits.token_budget, 1, "Stop a run after this many tokens");
  flags.number("--max-retries", agent.limits.max_retries, 0, "Retries of one request to the model");
  flags.number("--context-tokens", agent.context_tokens, 1,
               "Compact to keep each request under this (default: settings, then 128000)");
}

void add_flags(Flags& flags, SessionRequest& request) {
  CLI::Option* resume = flags.text("--resume", request.resume, "ID", "Go on with this session");
  flags.toggle("--continue", request.continues, "Go on with the workspace's last session")
      ->excludes(resume);
  AgentChoice& agent = request.agent;
  add_model_flags(flags, agent.model);
  add_settings_flags(flags, agent.settings);
  flags.text("--skill", agent.skill, "NAME", "Give the model this skill with its prompt");
  add_run_flags(flags, agent);
}

void add_flags(Flags& flags, RunRequest& request) {
  flags.text("prompt", request.prompt, "TEXT",
             "The task; - reads it from stdin. Optional when going on with a session");
  flags.text("--output", request.output, "FORMAT", "What goes to stdout")
      ->transform(CLI::IsMember({"text", "json", "stream-json"}, CLI::ignore_case))
      ->capture_default_str();
  add_flags(flags, request.session);
}

void add_flags(Flags& flags, SessionsRequest& request) {
  flags.text("--workspace", request.where.workspace, "DIR", "Only this workspace's sessions");
  add_state_flag(flags, request.where.state_dir);
  add_database_flag(flags, request.where.database);
  flags.toggle("--json", request.json, "One JSON object a line");
  flags.number("--limit", request.limit, 1, "List at most this many");
  flags.toggle("--include-deleted", request.include_deleted, "List deleted sessions too");
  flags.texts("--delete", request.delete_ids, "ID",
              "Delete this session and its snapshots; repeatable");
  flags.text("--delete-before", request.delete_before, "TIME",
             "Delete those last used before this, such as 30d or 2026-01-31");
}

void add_flags(Flags& flags, AuditRequest& request) {
  add_session_flags(flags, request.session);
  flags.toggle("--json", request.json, "One JSON object a call");
  flags.toggle("--verify", request.verify, "Check the hash chain, and print its head");
  flags.toggle("--full", request.full, "Show whole arguments and results");
  flags.text("--tool", request.tool, "NAME", "Only calls of this tool");
  flags.text("--outcome", request.outcome, "OUTCOME",
             "ok, error, skipped, denied, cancelled or unknown");
  flags.text("--path", request.path, "GLOB", "Only calls that named or changed such a file");
  flags.number("--step", request.step, 1, "Only this step's calls");
  flags.text("--since", request.since, "TIME",
             "An age such as 2h, or a UTC time such as 2026-01-31T08:05");
  flags.text("--until", request.until, "TIME", "Likewise");
}

void add_flags(Flags& flags, DiffRequest& request) {
  add_session_flags(flags, request.session);
  flags.number("--step", request.step, 1, "Only this step's changes");
}

void add_flags(Flags& flags, UndoRequest& request) {
  flags.text("id", request.session.id, "ID", "The session")->required();
  flags.text("--workspace", request.session.workspace, "DIR",
             "Ignored: a session is undone in its own");
  add_state_flag(flags, request.session.state_dir);
  add_database_flag(flags, request.session.database);
  CLI::Option* step =
      flags.number("--to-step", request.options.to_step, 1, "Go back to just before this step");
  flags.toggle("--redo", request.options.redo, "Take back the latest undo")->excludes(step);
  flags.toggle("--force", request.options.force,
               "Restore even files that someone else has changed");
}

void add_flags(Flags& flags, ImportRequest& request) {
  flags.text("--database", request.database, "URL", "postgresql://USER@HOST/NAME")->required();
  add_state_flag(flags, request.state_dir);
  flags.text("--workspace-root", request.workspace_root, "DIR",
             "The nodes' root, which gets the snapshots");
}

void add_flags(Flags& flags, TrustRequest& request) {
  flags.text("--workspace", request.settings.workspace, "DIR",
             "Whose settings (default: this folder's)");
  add_state_flag(flags, request.settings.state_dir);
  flags.toggle("--revoke", request.revoke, "Stop trusting them");
}

void add_flags(Flags& flags, CheckRequest& request) {
  add_settings_flags(flags, request.settings);
  CLI::Option* session =
      flags.text("--session", request.session, "ID", "Take the calls from this session, not stdin");
  flags.toggle("--changed", request.only_changed, "Only those that would be decided differently")
      ->needs(session);
}

void add_flags(Flags& flags, HookRequest& request) {
  flags.text(
      "--workspace", request.settings.workspace, "DIR",
      "The agent's project (default: CLAUDE_PROJECT_DIR, then the repository that it is in)");
  add_file_flags(flags, request.settings);
  flags.toggle("--deny", request.deny, "Deny where the guards would ask");
}

void add_flags(Flags& flags, HooksListRequest& request) {
  add_settings_flags(flags, request.settings);
  flags.toggle("--json", request.json, "One JSON object a hook");
}

void add_flags(Flags& flags, HooksBenchRequest& request) {
  add_settings_flags(flags, request.settings);
  flags.text("--session", request.session, "ID", "Use this session's calls, not samples");
  flags.number("--calls", request.calls, 1,
               "How many calls to time (default: 100, or a longer session's)");
  flags.toggle("--json", request.json, "One JSON object a hook");
}

void add_flags(Flags& flags, McpListRequest& request) {
  add_settings_flags(flags, request.settings);
  flags.toggle("--json", request.json, "One JSON object a server");
}

void add_flags(Flags& flags, AcpRequest& request) {
  flags.text("--workspace", request.agent.settings.workspace, "DIR",
             "Ignored: the editor names each session's folder");
  add_model_flags(flags, request.agent.model);
  add_mode_flag(flags, request.agent.settings);
  add_file_flags(flags, request.agent.settings);
  flags.text("--skill", request.agent.skill, "NAME", "Give the model this skill with its prompt");
  add_run_flags(flags, request.agent);
}

void add_limit_flags(Flags& flags, ServeRequest& request) {
  HostLimits& limits = request.limits;
  flags.number("--max-running", limits.max_running, 1,
               "Sessions at a time on this node; more are queued");
  flags.number("--max-running-per-tenant", limits.max_running_per_tenant, 1,
               "Likewise, on all nodes");
  flags.number("--max-queued", limits.max_queued, 1, "Messages that wait for a run");
  flags.number("--max-queued-per-tenant", limits.max_queued_per_tenant, 1, "Likewise");
  flags.number("--max-queued-per-session", limits.max_queued_per_session, 1, "Likewise");
  flags.number("--max-processes", limits.max_processes, 1,
               "Commands, searches and edits at a time; more wait");
  flags.number("--max-processes-per-tenant", limits.max_processes_per_tenant, 1, "Likewise");
  flags.number("--tokens-per-tenant", limits.tokens_per_tenant, 1,
               "In each token window (default: no limit)");
  flags.number("--token-window-seconds", request.token_window_seconds, 1, "That window");
  flags.number("--approval-seconds", request.approval_seconds, 1,
               "After this, an approval counts as denied");
  HttpLimits& http = request.listen.limits;
  flags.number("--max-body-bytes", http.max_body_bytes, 1, "Of a request");
  flags.number("--max-connections", http.max_connections, 1,
               "From clients (default: a quarter of the descriptors)");
  flags.number("--client-seconds", http.client_seconds, 1,
               "For a client to send its headers, or to go on reading");
  flags.number("--heartbeat-seconds", request.heartbeat_seconds, 1, "On a quiet event stream");
  flags.number("--drain-seconds", request.drain_seconds, 0, "For runs to finish after SIGTERM");
}

void add_flags(Flags& flags, ServeRequest& request) {
  flags.text("--listen", request.listen.address, "HOST:PORT", "Port 0 is any that is free")
      ->capture_default_str();
  flags.text("--workspace-root", request.workspace_root, "DIR", "Holds TENANT/WORKSPACE")
      ->required();
  flags.text("--keys", request.keys, "FILE", "As tenter keys writes it");
  add_database_flag(flags, request.database);
  flags.number("--lease-seconds", request.lease_seconds, 1,
               "With --database: others take over from a node that is silent for so long");
  flags.texts("--allow-host", request.allowed_hosts, "NAME",
              "A name that clients reach this server by; repeatable");
  CLI::Option* certificate =
      flags.text("--tls-cert", request.listen.tls_certificate, "FILE", "A chain, in PEM");
  certificate->needs(
      flags.text("--tls-key", request.listen.tls_key, "FILE", "Its key")->needs(certificate));
  add_model_flags(flags, request.agent.model);
  add_mode_flag(flags, request.agent.settings);
  add_named_file_flags(flags, request.agent.settings);
  add_run_flags(flags, request.agent);
  add_limit_flags(flags, request);
}

void add_flags(Flags& flags, CreateKeyRequest& request) {
  flags.text("--keys", request.file, "FILE", "It is created if need be")->required();
  flags.text("--tenant", request.tenant, "NAME", "Whose sessions the key is for")->required();
  flags.text("--name", request.name, "NAME", "Who holds it, for logs and approvals");
  flags.texts("--role", request.roles, "ROLE",
              "use (the default), approve or administer; repeatable");
}

void add_flags(Flags& flags, ListKeysRequest& request) {
  flags.text("--keys", request.file, "FILE", "The server's")->required();
}

void add_flags(Flags& flags, RevokeKeyRequest& request) {
  flags.text("--keys", request.file, "FILE", "The server's")->required();
  flags.text("--tenant", request.tenant, "NAME", "The key's")->required();
  flags.text("--name", request.name, "NAME", "The key's")->required();
}

class CommandLine {
 public:
  explicit CommandLine(SessionRequest interactive) : interactive_{std::move(interactive)} {
    interactive_.agent.is_interactive = true;
    program_.require_subcommand(0, 1);
    Flags flags{&program_};
    add_flags(flags, interactive_);
  }

  /// The commands that are added from now on stand under `name`.
  void start_group(const char* name, const char* help) {
    group_ = program_.add_subcommand(name, help)->require_subcommand(1);
  }

  template <class Request>
  void add(const char* name, const char* help, int (*command)(const Request&),
           Request initial = {}) {
    auto request = std::make_shared<Request>(std::move(initial));
    CLI::App* subcommand = group_->add_subcommand(name, help);
    Flags flags{subcommand};
    add_flags(flags, *request);
    subcommand->callback(
        [this, request, command] { chosen_ = [request, command] { return command(*request); }; });
  }

  int run(int argc, char** argv) {
    try {
      program_.parse(argc, argv);
    } catch (const CLI::Success& help) {
      return program_.exit(help);
    } catch (const CLI::ParseError& error) {
      throw UsageError{std::string{error.what()} +
                       ". See tenter --help, or tenter COMMAND --help."};
    }
    if (!chosen_) return interactive_command(interactive_);
    for (const CLI::Option* flag : program_.get_options()) {
      if (flag->count() > 0)
        throw UsageError{flag->get_name() + " stands before the command. Put it after."};
    }
    return chosen_();
  }

 private:
  CLI::App program_{
      "Runs LLM agents in real repositories, with a chain of hooks around every tool call.\n"
      "With no command, it starts an interactive session, which takes the options below.",
      "tenter"};
  CLI::App* group_ = &program_;
  SessionRequest interactive_;
  std::function<int()> chosen_;
};

}  // namespace

int run_program(int argc, char** argv, const std::vector<Hook>& extra_hooks) {
  send_logs_to_stderr();
  try {
    if (argc > 2 && argv[1] == no_links_flag) launch_without_links(argv + 2);
    // A closed pipe or a limit on file size must end the run in order, not the process at once.
    std::ignore = std::signal(SIGPIPE, SIG_IGN);
    std::ignore = std::signal(SIGXFSZ, SIG_IGN);
    const SessionRequest session{.agent = {.extra_hooks = extra_hooks}};
    CommandLine line{session};
    line.add("run", "Give an agent one task, or resume a session", run_command,
             {.session = session});
    line.add("sessions", "List or delete stored sessions", sessions_command);
    line.add("audit", "Show what a session did at each step", audit_command);
    line.add("diff", "Show what a session changed", diff_command);
    line.add("undo", "Put back the files that a session changed", undo_command);
    line.add("import", "Move the state folder's sessions into PostgreSQL", import_command);
    line.add("trust", "Trust this workspace's settings as they now are", trust_command);
    line.add("check", "Judge calls from stdin by the hooks and rules, and run none", check_command);
    line.add("hook", "Guard another agent, as its PreToolUse command hook", hook_command);
    line.add("serve", "Host sessions over HTTP, with a console", serve_command,
             {.agent = session.agent});
    line.add("acp", "Be an editor's agent, over ACP on stdio", acp_command,
             {.agent = session.agent});
    line.start_group("mcp", "Look at the MCP servers");
    line.add("list", "Start each server, and show its state and tools", mcp_list_command);
    line.start_group("keys", "Manage a server's keys");
    line.add("create", "Add a key, and print it", keys_create_command);
    line.add("list", "Show the keys' names, tenants and roles", keys_list_command);
    line.add("revoke", "Remove a key", keys_revoke_command);
    line.start_group("hooks", "List the hooks, or measure them");
    line.add("list", "Show the chain in order, with sources", hooks_list_command);
    line.add("bench", "Show what each hook costs a call", hooks_bench_command);
    return line.run(argc, argv);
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

}  // namespace tenter::app
