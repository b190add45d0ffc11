#include "commands/exit_code.hpp"
#include "commands/policy_commands.hpp"
#include "settings/folders.hpp"
#include "terminal/hook_table.hpp"

namespace tenter::app {

int hooks_list_command(const HooksListRequest& request) {
  const Workspace workspace{workspace_named(request.settings.workspace)};
  const Policy policy{load_settings(request.settings, workspace), workspace, {.rehearsal = true}};
  log_warnings(policy.settings());
  print_hooks(policy, request.json);
  return exit_success;
}

}  // namespace tenter::app
