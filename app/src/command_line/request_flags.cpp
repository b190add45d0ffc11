#include "command_line/request_flags.hpp"

namespace tenter::app {
namespace {

void add_state_flag(Flags& flags, std::string& state_dir) {
  flags.text("--state-dir", state_dir, "DIR",
             "Where sessions are kept (default: TENTER_STATE_DIR, then ~/.local/state/tenter)");
}

Flag add_database_flag(Flags& flags, std::string& url) {
  return flags.text("--database", url, "URL",
                    "postgresql://USER@HOST/NAME, in place of the state folder's journal");
}

void add_mode_flag(Flags& flags, SettingsFlags& sources) {
  flags.text("--permission-mode", sources.permission_mode, "MODE",
             "default, acceptEdits, plan, dontAsk or bypassPermissions");
}

void add_named_file_flags(Flags& flags, SettingsFlags& sources) {
  flags.texts("--settings", sources.files, "FILE", "A trusted settings file; repeatable");
  flags.texts("--claude-settings", sources.claude_files, "FILE",
              "A trusted settings file in Claude Code's format; repeatable");
  add_state_flag(flags, sources.state_dir);
}

void add_file_flags(Flags& flags, SettingsFlags& sources) {
  add_named_file_flags(flags, sources);
  flags.toggle("--trust", sources.trust_workspace, "Trust the workspace's settings, this once");
}

void add_settings_flags(Flags& flags, SettingsFlags& sources) {
  flags.text("--workspace", sources.workspace, "DIR", "The folder to work in (default: this one)");
  add_mode_flag(flags, sources);
  add_file_flags(flags, sources);
}

void add_session_flags(Flags& flags, SessionChoice& choice) {
  flags.text("id", choice.id, "ID", "The session (default: the workspace's latest)");
  flags.text("--workspace", choice.workspace, "DIR",
             "Take this folder's latest session (default: the current folder)");
  add_state_flag(flags, choice.state_dir);
  add_database_flag(flags, choice.database);
}

void add_evidence_flags(Flags& flags, EvidenceFlags& evidence) {
  flags.toggle("--verify-journal", evidence.verifies_journal,
               "Check the digests and signatures of every session");
  const Flag of_export =
      flags.text("--verify-export", evidence.verified_export, "FILE",
                 "Check an export's digests and signatures, with no journal; needs --key");
  flags.toggle("--calls", evidence.shows_calls, "With --verify-export: show the export's calls too")
      .needs(of_export);
  flags.texts("--key", evidence.keys, "FILE", "Verify with these public keys alone; repeatable");
  flags.text("--against", evidence.against, "FILE", "Verify against this earlier checkpoint");
  flags.toggle("--public-key", evidence.prints_public_key, "Print the journal's public keys");
  flags.text("--checkpoint", evidence.checkpoint, "FILE",
             "Write a signed list of where each session stands");
  flags.text("--export", evidence.export_file, "FILE",
             "Write the session's signed records, which can hold secrets");
}

void add_model_flags(Flags& flags, ModelFlags& model) {
  flags.text("--model", model.name, "PROVIDER:NAME",
             "openai:, anthropic: or responses:NAME, or script:FILE (default: TENTER_MODEL, then "
             "settings)");
  flags.text("--base-url", model.base_url, "URL", "The model's server, with its /v1");
  flags.text("--reasoning-effort", model.reasoning_effort, "LEVEL",
             "none, minimal, low, medium, high, xhigh or max");
  flags.number("--max-output-tokens", model.max_output_tokens, 1, "The most tokens in one reply");
  flags.texts("--header", model.headers, "'NAME: VALUE'",
              "A header for each request to the model; repeatable");
  flags.text("--extra-body", model.extra_body, "JSON",
             "Fields to merge into each request; null removes one");
  flags.number("--idle-timeout", model.idle_seconds, 1, "Seconds that the model may be silent");
}

void add_run_flags(Flags& flags, AgentFlags& agent) {
  flags.text("--system-prompt", agent.system_prompt, "TEXT",
             "Replace the system prompt; rules and skills still follow");
  flags.texts("--append-system-prompt", agent.appended_prompts, "TEXT",
              "Add this to the system prompt; repeatable");
  flags.number("--max-steps", agent.limits.max_steps, 1, "Stop a run after this many replies");
  flags.number("--token-budget", agent.limits.token_budget, 1, "Stop a run after this many tokens");
  flags.dollars("--max-cost-usd", agent.limits.max_cost_usd,
                "Stop a session that has cost so much, by the prices in the settings");
  flags.number("--max-retries", agent.limits.max_retries, 0, "Retries of one request to the model");
  flags.number(
      "--context-tokens", agent.context_tokens, 1,
      "Compact to keep each request under this many tokens (default: settings, then 128000)");
}

void add_limit_flags(Flags& flags, ServeRequest& request) {
  HostLimits& limits = request.limits;
  flags.number("--max-running", limits.max_running, 1,
               "Sessions at a time on this node; more are queued");
  flags.number("--max-running-per-tenant", limits.max_running_per_tenant, 1,
               "One tenant's sessions that run at a time, on all nodes");
  flags.number("--max-queued", limits.max_queued, 1,
               "Messages that may wait for a run, of all tenants");
  flags.number("--max-queued-per-tenant", limits.max_queued_per_tenant, 1,
               "One tenant's messages that may wait for a run");
  flags.number("--max-queued-per-session", limits.max_queued_per_session, 1,
               "One session's messages that may wait for a run");
  flags.number("--max-processes", limits.max_processes, 1,
               "Commands, searches and edits at a time; more wait");
  flags.number("--max-processes-per-tenant", limits.max_processes_per_tenant, 1,
               "One tenant's commands, searches and edits at a time");
  flags.number("--tokens-per-tenant", limits.tokens_per_tenant, 1,
               "Tokens that a tenant may use in each token window (default: no limit)");
  flags.dollars("--cost-usd-per-tenant", limits.cost_usd_per_tenant,
                "What a tenant may spend in each token window, by the prices in the settings");
  flags.number("--token-window-seconds", request.token_window_seconds, 1,
               "The window for --tokens-per-tenant and --cost-usd-per-tenant");
  flags.number("--approval-seconds", request.approval_seconds, 1,
               "Deny an approval that has had no answer for so long");
  const Flag lifetime =
      flags.number("--session-seconds", request.session_seconds, 1,
                   "Delete a session that has been idle for so long (default: never)");
  flags
      .toggle("--remove-expired-workspaces", request.removes_expired_workspaces,
              "Delete an expired session's workspace too, unless another session uses it")
      .needs(lifetime);
  HttpLimits& http = request.listen.limits;
  flags.number("--max-body-bytes", http.max_body_bytes, 1,
               "The largest request body (default: 4 MiB, and 32 MiB with its images)");
  flags.number("--max-file-bytes", request.file_limits.max_file_bytes, 1,
               "The largest file that can be uploaded");
  flags.number("--max-archive-bytes", request.file_limits.max_archive_bytes, 1,
               "The largest archive that can be uploaded, both packed and unpacked");
  flags.number("--max-connections", http.max_connections, 1,
               "Client connections at a time (default: a quarter of the file descriptors)");
  flags.number("--client-seconds", http.client_seconds, 1,
               "How long a client may take to send its headers, or to go on reading");
  flags.number("--heartbeat-seconds", request.heartbeat_seconds, 1,
               "Send a heartbeat on an event stream that is quiet for so long");
  flags.number("--drain-seconds", request.drain_seconds, 0,
               "How long runs may take to finish after SIGTERM");
  flags.number("--hang-seconds", request.hang_seconds, 1,
               "Exit if an event loop hangs for so long");
}

/// Gives `--resume`.
Flag add_session_flags(Flags& flags, SessionRequest& request) {
  const Flag resume = flags.text("--resume", request.resume, "ID", "Go on with this session");
  flags.toggle("--continue", request.continues, "Go on with the workspace's last session")
      .excludes(resume);
  AgentFlags& agent = request.agent;
  add_model_flags(flags, agent.model);
  add_settings_flags(flags, agent.settings);
  flags.text("--skill", agent.skill, "NAME", "Give the model this skill with its prompt");
  add_run_flags(flags, agent);
  return resume;
}

}  // namespace

void add_flags(Flags& flags, InteractiveRequest& request) {
  flags.text("prompt", request.prompt, "TEXT", "The session's first prompt");
  add_session_flags(flags, request.session).if_bare(InteractiveRequest::pick);
}

void add_flags(Flags& flags, RunRequest& request) {
  flags.text("prompt", request.prompt, "TEXT",
             "The task, to which piped input is added. Optional when going on with a session");
  flags.texts("--image", request.images, "FILE",
              "Add a PNG, JPEG, GIF or WebP image to the prompt; repeatable");
  flags.toggle("--wait-for-stdin", request.waits_for_stdin,
               "Wait for piped input, however late it begins");
  flags.text("--output", request.output, "FORMAT", "What goes to stdout")
      .one_of({"text", "json", "stream-json"})
      .shows_default();
  add_session_flags(flags, request.session);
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
             "Delete the sessions last used before this, such as 30d or 2026-01-31");
}

void add_flags(Flags& flags, AuditRequest& request) {
  add_session_flags(flags, request.session);
  flags.toggle("--json", request.json, "One JSON object a call");
  flags.toggle("--verify", request.verify, "Check the session's digests and signatures");
  add_evidence_flags(flags, request.evidence);
  flags.toggle("--full", request.full, "Show whole arguments and results");
  flags.text("--tool", request.tool, "NAME", "Only calls of this tool");
  flags.text("--outcome", request.outcome, "OUTCOME",
             "Only calls that ended so: ok, error, skipped, denied, cancelled or unknown");
  flags.text("--path", request.path, "GLOB", "Only calls that named or changed such a file");
  flags.number("--step", request.step, 1, "Only this step's calls");
  flags.text("--since", request.since, "TIME",
             "Only calls since an age such as 2h, or a UTC time such as 2026-01-31T08:05");
  flags.text("--until", request.until, "TIME",
             "Only calls before this: an age such as 2h, or a UTC time");
  flags.text("--host", request.host, "HOST",
             "Only calls that wanted this host, such as *.example.com");
  flags.text("--decided-by", request.decided_by, "NAME",
             "Only calls with this decider: a name, or a kind such as hook or approver");
  flags.text("--hook", request.hook, "NAME", "Only calls for which this hook ran");
  flags.text("--text", request.text, "TEXT", "Only calls with this in their arguments or result");
  const Flag all = flags.toggle(
      "--all", request.all, "Search all sessions, or all of --workspace; the newest calls first");
  flags.number("--limit", request.limit, 1, "With --all: show at most this many").needs(all);
  flags.text("--after", request.after, "PLACE", "With --all: go on where a search stopped")
      .needs(all);
  flags.toggle("--reindex", request.reindex, "Make the search's index again from the records")
      .excludes(all);
}

void add_flags(Flags& flags, DiffRequest& request) {
  add_session_flags(flags, request.session);
  flags.number("--step", request.step, 1, "Only this step's changes");
}

void add_flags(Flags& flags, UndoRequest& request) {
  add_session_flags(flags, request.session);
  const Flag step =
      flags.number("--to-step", request.options.to_step, 1, "Go back to just before this step");
  flags.toggle("--redo", request.options.redo, "Take back the latest undo").excludes(step);
  flags.toggle("--force", request.options.force,
               "Restore even files that someone else has changed");
}

void add_flags(Flags& flags, ForkRequest& request) {
  flags.text("id", request.session.id, "ID", "The session (default: this folder's latest)");
  flags.number("--to-step", request.to_step, 1,
               "The fork stands just before this step (default: after the latest)");
  flags.text("--workspace", request.workspace, "DIR", "A new or empty folder for the fork's files")
      .required();
  add_state_flag(flags, request.session.state_dir);
  add_database_flag(flags, request.session.database);
}

void add_flags(Flags& flags, ImportRequest& request) {
  flags
      .text("--database", request.database, "URL",
            "The database to move to: postgresql://USER@HOST/NAME")
      .required();
  add_state_flag(flags, request.state_dir);
  flags.text("--workspace-root", request.workspace_root, "DIR",
             "The servers' --workspace-root, which gets the snapshots");
}

void add_flags(Flags& flags, TrustRequest& request) {
  flags.text("--workspace", request.settings.workspace, "DIR",
             "The folder whose settings to trust (default: this one)");
  add_state_flag(flags, request.settings.state_dir);
  flags.toggle("--revoke", request.revoke, "Stop trusting the folder's settings");
}

void add_flags(Flags& flags, CheckRequest& request) {
  add_settings_flags(flags, request.settings);
  flags.words("files", request.files, "FILE",
              "Files of calls or tests, one a line (default: stdin)");
  const Flag session =
      flags.text("--session", request.session, "ID", "Judge this stored session's calls again");
  flags
      .toggle("--all", request.all,
              "Judge the calls of all stored sessions again, or those of --workspace")
      .excludes(session);
  flags.toggle("--shadow", request.shadow, "Let shadow hooks decide, as if they had no such mark");
  flags.text("--since", request.since, "TIME", "Only calls since an age, such as 7d, or a date");
  flags.toggle("--changed", request.only_changed, "Only calls that would be decided differently");
  add_database_flag(flags, request.database);
  flags.toggle("--json", request.json, "JSON lines on a terminal too, and a summary as the last");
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
  const Flag concurrency =
      flags.number("--concurrency", request.concurrency, 1, "Keep so many calls in flight");
  flags.text("--rate", request.rate, "N", "Start so many calls a second, however long they take")
      .excludes(concurrency);
  flags.toggle("--no-session-hooks", request.no_session_hooks, "Run only the hooks for tool calls");
  flags.text("--save", request.save, "FILE", "Keep the results as a baseline");
  flags.text("--compare", request.compare, "FILE", "Fail if the hooks are slower than a baseline");
  flags.text("--budget-ms", request.budget_ms, "N", "Fail if the hooks add more than this at p99");
  flags.text("--html", request.html, "FILE", "Write a report with plots");
  flags.text("--trace", request.trace, "FILE", "Write a trace that Perfetto opens");
  flags.toggle("--json", request.json, "One JSON object a hook");
}

void add_flags(Flags& flags, HooksReportRequest& request) {
  flags.text("--workspace", request.settings.workspace, "DIR", "Only this workspace's sessions");
  flags.text("--since", request.since, "TIME",
             "Only calls since an age or a date, such as 7d or 2026-01-31");
  add_file_flags(flags, request.settings);
  add_database_flag(flags, request.database);
  flags.toggle("--json", request.json, "One JSON object");
}

void add_flags(Flags& flags, McpListRequest& request) {
  add_settings_flags(flags, request.settings);
  flags.toggle("--json", request.json, "One JSON object a server");
}

void add_flags(Flags& flags, McpLogoutRequest& request) {
  flags.text("name", request.name, "NAME", "The MCP server's name in the settings").required();
  flags.text("--workspace", request.settings.workspace, "DIR",
             "The folder whose settings name the server (default: this one)");
  add_file_flags(flags, request.settings);
  flags.text("--url", request.url, "URL", "The server's address, if no settings name it");
  flags.text("--tenant-folder", request.tenant_folder, "DIR",
             "For a tenant of tenter serve: WORKSPACE_ROOT/TENANT");
}

void add_flags(Flags& flags, McpLoginRequest& request) {
  add_flags(flags, static_cast<McpLogoutRequest&>(request));
  flags.texts("--scope", request.scopes, "SCOPE", "A right to add to the login; repeatable");
  flags.toggle("--no-browser", request.no_browser, "Only print the address to open");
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

void add_flags(Flags& flags, ServeRequest& request) {
  flags
      .text("--listen", request.listen.address, "HOST:PORT",
            "The address to listen on; port 0 takes any free port")
      .shows_default();
  flags
      .text("--workspace-root", request.workspace_root, "DIR",
            "The folder that holds the workspaces, each as TENANT/WORKSPACE")
      .required();
  flags.text("--keys", request.keys, "FILE", "The file of clients' keys, which tenter keys writes");
  add_database_flag(flags, request.database);
  flags.number("--lease-seconds", request.lease_seconds, 1,
               "With --database: others take over from a node that is silent for so long");
  flags.number("--loops", request.loops, 1,
               "Event loops, each on its own thread (default: one for each core)");
  flags.texts("--allow-host", request.allowed_hosts, "NAME",
              "A name that clients reach this server by; repeatable");
  const Flag certificate = flags.text("--tls-cert", request.listen.tls_certificate, "FILE",
                                      "The TLS certificate and its chain, in PEM");
  certificate.needs(flags
                        .text("--tls-key", request.listen.tls_key, "FILE",
                              "The TLS certificate's private key, in PEM")
                        .needs(certificate));
  add_model_flags(flags, request.agent.model);
  add_mode_flag(flags, request.agent.settings);
  add_named_file_flags(flags, request.agent.settings);
  add_run_flags(flags, request.agent);
  add_limit_flags(flags, request);
}

void add_flags(Flags& flags, CreateKeyRequest& request) {
  flags
      .text("--keys", request.file, "FILE",
            "The server's file of keys, which is created if need be")
      .required();
  flags.text("--tenant", request.tenant, "NAME", "The tenant whose sessions the key is for")
      .required();
  flags.text("--name", request.name, "NAME", "Who holds the key, for logs and approvals");
  flags.texts("--role", request.roles, "ROLE",
              "use (the default), approve or administer; repeatable");
}

void add_flags(Flags& flags, ListKeysRequest& request) {
  flags.text("--keys", request.file, "FILE", "The server's file of keys").required();
}

void add_flags(Flags& flags, RevokeKeyRequest& request) {
  flags.text("--keys", request.file, "FILE", "The server's file of keys").required();
  flags.text("--tenant", request.tenant, "NAME", "The tenant that the key belongs to").required();
  flags.text("--name", request.name, "NAME", "The name of the key to remove").required();
}

}  // namespace tenter::app
