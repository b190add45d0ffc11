#pragma once

#include "acp/acp.hpp"
#include "command_line/parser.hpp"
#include "commands/history.hpp"
#include "commands/hosting.hpp"
#include "commands/policy_commands.hpp"
#include "commands/run.hpp"
#include "interactive/interactive.hpp"

// The flags of each command, and the fields that they fill.
namespace tenter::app {

void add_flags(Flags& flags, InteractiveRequest& request);
void add_flags(Flags& flags, RunRequest& request);
void add_flags(Flags& flags, SessionsRequest& request);
void add_flags(Flags& flags, AuditRequest& request);
void add_flags(Flags& flags, DiffRequest& request);
void add_flags(Flags& flags, UndoRequest& request);
void add_flags(Flags& flags, ForkRequest& request);
void add_flags(Flags& flags, ImportRequest& request);
void add_flags(Flags& flags, TrustRequest& request);
void add_flags(Flags& flags, CheckRequest& request);
void add_flags(Flags& flags, HookRequest& request);
void add_flags(Flags& flags, HooksListRequest& request);
void add_flags(Flags& flags, HooksBenchRequest& request);
void add_flags(Flags& flags, HooksReportRequest& request);
void add_flags(Flags& flags, McpListRequest& request);
void add_flags(Flags& flags, McpLoginRequest& request);
void add_flags(Flags& flags, McpLogoutRequest& request);
void add_flags(Flags& flags, AcpRequest& request);
void add_flags(Flags& flags, ServeRequest& request);
void add_flags(Flags& flags, CreateKeyRequest& request);
void add_flags(Flags& flags, ListKeysRequest& request);
void add_flags(Flags& flags, RevokeKeyRequest& request);

}  // namespace tenter::app
