#pragma once

#include <string>
#include <vector>

#include <tenter/hooks/hook.hpp>
#include <tenter/runtime/run_agent.hpp>

#include "settings/settings.hpp"
#include "setup/model_setup.hpp"

namespace tenter::app {

struct RunRequest {
  std::string prompt;
  std::string resume;
  SettingsSources settings;
  ModelChoice model;
  Limits limits;
  std::int64_t context_tokens = 128'000;
  std::string output = "text";
  std::vector<Hook> extra_hooks;
};

/// `tenter run`.
int run_command(const RunRequest& request);

}  // namespace tenter::app
