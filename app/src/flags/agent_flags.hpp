#pragma once

#include <string>
#include <vector>

#include <tenter/agent/agent_options.hpp>
#include <tenter/command.hpp>

// The flags that shape an agent, as they were typed. Their functions throw `UsageError`.
namespace tenter::app {

struct SettingsFlags {
  /// What the program adds to the command.
  CommandOptions program;
  std::string workspace;
  std::string state_dir;
  std::vector<std::string> files;
  std::vector<std::string> claude_files;
  bool trust_workspace = false;
  std::string permission_mode;

  /// For work in `folder`, in place of `workspace`.
  [[nodiscard]] AgentOptions options_in(std::filesystem::path folder) const;
  /// For a command that runs no tool. An empty `folder` is `workspace`.
  [[nodiscard]] AgentOptions dry_run_options(const std::filesystem::path& folder = {}) const;
};

struct ModelFlags {
  std::string name;
  std::string base_url;
  std::string reasoning_effort;
  /// 0: not given.
  std::int64_t max_output_tokens = 0;
  std::vector<std::string> headers;
  std::string extra_body;
  int idle_seconds = 300;
};

struct AgentFlags {
  SettingsFlags settings;
  ModelFlags model;
  Limits limits;
  /// 0: not given.
  std::int64_t context_tokens = 0;
  std::string system_prompt;
  std::vector<std::string> appended_prompts;
  std::string skill;

  [[nodiscard]] AgentOptions options_in(std::filesystem::path folder) const;
};

}  // namespace tenter::app
