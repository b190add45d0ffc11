#include "assembly/assembly.hpp"
#include "commands/policy_commands.hpp"
#include "program/exit_code.hpp"
#include "terminal/hook_table.hpp"

namespace tenter::app {

int hooks_list_command(const HooksListRequest& request) {
  print_hooks(policy_of(Agent::from_settings(request.settings.dry_run_options())), request.json);
  return exit_success;
}

}  // namespace tenter::app
