#include "flags/agent_flags.hpp"

#include <boost/algorithm/string/trim.hpp>

#include "input/json_file.hpp"
#include "input/usage_error.hpp"
#include "settings/folders.hpp"
#include "settings/model_entries.hpp"
#include "settings/settings_file.hpp"

namespace tenter::app {
namespace {

ModelOptions options_of(const ModelFlags& flags) {
  ModelOptions options{.base_url = flags.base_url,
                       .idle_timeout = std::chrono::seconds{flags.idle_seconds}};
  if (!flags.reasoning_effort.empty())
    options.reasoning_effort = effort_named(flags.reasoning_effort);
  if (flags.max_output_tokens > 0) options.max_output_tokens = flags.max_output_tokens;
  for (const std::string& header : flags.headers) {
    const auto colon = header.find(':');
    // It may be a key, so it is not quoted.
    if (colon == std::string::npos)
      throw UsageError{R"(a --header has no colon. Write it as "Name: value".)"};
    options.headers[boost::trim_copy(header.substr(0, colon))] =
        boost::trim_copy(header.substr(colon + 1));
  }
  if (flags.extra_body.empty()) return options;
  const json::value body = parse_json(flags.extra_body, "--extra-body");
  if (!body.is_object())
    throw UsageError{R"(--extra-body must be a JSON object, such as {"temperature": 0}.)"};
  options.extra_body = body.get_object();
  return options;
}

}  // namespace

AgentOptions SettingsFlags::options_in(std::filesystem::path folder) const {
  AgentOptions options{.workspace = std::move(folder),
                       .hooks = program.hooks,
                       .tools = program.tools,
                       .state_folder = state_dir,
                       .settings_files = {files.begin(), files.end()},
                       .claude_settings_files = {claude_files.begin(), claude_files.end()},
                       .trust_workspace = trust_workspace};
  if (!permission_mode.empty()) options.permission_mode = mode_named(permission_mode);
  return options;
}

AgentOptions SettingsFlags::dry_run_options(const std::filesystem::path& folder) const {
  AgentOptions options = options_in(folder.empty() ? workspace_named(workspace) : folder);
  options.dry_run = true;
  // It is never called. Without one, a run has no `ask_user`.
  options.approver = [](const ApprovalRequest& /*request*/) -> Task<Approval> {
    co_return Approval::defer();
  };
  return options;
}

AgentOptions AgentFlags::options_in(std::filesystem::path folder) const {
  AgentOptions options = settings.options_in(std::move(folder));
  options.model = model.name;
  options.model_options = options_of(model);
  options.system_prompt = system_prompt;
  options.appended_prompts = appended_prompts;
  options.skill = skill;
  options.limits = limits;
  options.context_tokens = context_tokens;
  return options;
}

}  // namespace tenter::app
