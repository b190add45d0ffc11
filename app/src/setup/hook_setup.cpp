#include "setup/hook_setup.hpp"

#include <tenter/hooks/builtin/audit_log.hpp>

#include "commands/exit_code.hpp"

namespace tenter::app {

HookManager make_hooks(const Settings& settings, const std::vector<Hook>& extra_hooks) {
  HookManager hooks;
  if (!settings.protect.empty()) hooks.register_hook(protect_paths_hook(settings.protect));

  std::vector<Formatter> formatters = settings.formatters;
  if (settings.default_formatters)
    std::ranges::move(default_formatters(), std::back_inserter(formatters));
  if (!formatters.empty()) hooks.register_hook(auto_format_hook(formatters));

  for (const Hook& hook : extra_hooks) hooks.register_hook(hook);

  try {
    if (!settings.audit_log.empty()) hooks.register_hook(audit_log_hook(settings.audit_log));
  } catch (const std::system_error& error) {
    throw UsageError{std::string{error.what()} + "; check auditLog in the settings"};
  }
  return hooks;
}

}  // namespace tenter::app
