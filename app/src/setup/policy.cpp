#include "setup/policy.hpp"

#include <fmt/ranges.h>

#include <tenter/hooks/builtin/audit_log.hpp>
#include <tenter/tools/standard_tools.hpp>

#include "commands/exit_code.hpp"
#include "trust/script_watch.hpp"

namespace tenter::app {
namespace {

constexpr Duration straggler_patience = std::chrono::seconds{2};

Hook open_audit_log(const std::filesystem::path& file) {
  try {
    return audit_log_hook(file);
  } catch (const std::system_error& error) {
    throw UsageError{std::string{error.what()} + "; check auditLog in the settings"};
  }
}

std::vector<Formatter> formatters_of(const Settings& settings) {
  std::vector<Formatter> formatters = settings.formatters;
  if (settings.default_formatters)
    std::ranges::move(default_formatters(), std::back_inserter(formatters));
  return formatters;
}

}  // namespace

Policy::Policy(Settings settings, const Workspace& workspace, const PolicyOptions& options)
    : settings_{std::move(settings)},
      external_{{.directory = workspace.root(),
                 .transcripts = options.transcripts,
                 .objection = watch_scripts(workspace.root(), settings_.scripts)}},
      guard_{settings_.permission_mode, options.approver},
      tools_{standard_tools(workspace)} {
  if (!settings_.protect.empty()) add_builtin(protect_paths_hook(settings_.protect), "protect");
  if (const auto formatters = formatters_of(settings_); !formatters.empty())
    add_builtin(auto_format_hook(options.rehearsal ? std::vector<Formatter>{} : formatters),
                "format");
  for (const ConfiguredHook& entry : settings_.hooks)
    chain_.push_back({external_.make_hook(entry.spec), entry.source, entry.spec});
  for (const Hook& hook : options.extra_hooks) add_builtin(hook, {});
  if (!settings_.audit_log.empty())
    add_builtin(open_audit_log(options.rehearsal ? "/dev/null" : settings_.audit_log), "auditLog");
  for (const Link& link : chain_) hooks_.register_hook(link.hook);
}

void Policy::add_builtin(const Hook& hook, const std::string& key) {
  const auto files = settings_.origins.find(key);
  chain_.push_back({hook, files == settings_.origins.end()
                              ? "default"
                              : fmt::format("{}: {}", fmt::join(files->second, ", "), key)});
}

Task<> Policy::close() const {
  co_await external_.close();
  std::ignore = co_await hooks_.drain(straggler_patience);
}

}  // namespace tenter::app
