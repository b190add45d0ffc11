#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <tenter/hooks/builtin/protect_paths.hpp>
#include <tenter/llm/api_models.hpp>
#include <tenter/runtime/permission_guard.hpp>
#include <tenter/runtime/run_agent.hpp>
#include <tenter/tools/sandbox.hpp>

namespace tenter {

/// These are to an `Agent` what flags are to the command: where one is given, it wins over the
/// settings files, or adds to their lists.
struct AgentOptions {
  std::filesystem::path workspace = ".";
  /// `openai:NAME`, `anthropic:NAME`, `responses:NAME` or `script:FILE`; or a model of your own.
  /// Empty: `TENTER_MODEL`, and then the settings.
  std::variant<std::string, std::shared_ptr<Model>> model;
  /// For a model that is given by name. Their `model` is not used.
  ModelOptions model_options;

  /// Absent: the settings' mode, and otherwise `standard`.
  std::optional<PermissionMode> permission_mode;
  PermissionRules rules;
  /// Without one, a call that needs approval is denied. Under a `SessionHost`, it waits.
  Approver approver;
  std::vector<ProtectedPath> protect;
  /// Its mode and switches replace the settings', and its paths and hosts join theirs.
  std::optional<SandboxOptions> sandbox;

  /// They run after the built-in guards and the settings' hooks, and before secrets are redacted.
  std::vector<Hook> hooks;
  /// Beside the standard ones.
  std::vector<Tool> tools;

  /// In place of `coding_prompt`; and after it.
  std::string system_prompt;
  std::vector<std::string> appended_prompts;
  /// The name of a skill that the model gets with its prompt.
  std::string skill;
  Limits limits;
  /// These two are as in `RunOptions`.
  bool keeps_background_commands = false;
  bool reports_progress = false;
  /// As in `ContextManager`. 0: the settings' size, and otherwise the usual one.
  std::int64_t context_tokens = 0;

  /// For the journal, the snapshots and what is trusted. Empty: the command's.
  std::filesystem::path state_folder;
  /// Absent: `journal.db` in the state folder.
  std::optional<Journal> journal;

  /// These are trusted, and apply in full: files in Tenter's format, and in Claude Code's.
  std::vector<std::filesystem::path> settings_files;
  std::vector<std::filesystem::path> claude_settings_files;
  /// For `Agent::from_settings`: as `--trust`.
  bool trust_workspace = false;

  /// Only `Agent::check` will be used. No model is needed, no MCP server starts, and neither the
  /// agent nor its built-in hooks store anything.
  bool dry_run = false;
  /// Offers the model `ask_user`. Set it if the approver, or a host's client, answers questions.
  bool asks_user = false;
  /// Such as `Tracer::from_environment()`. Null: no run is traced.
  std::shared_ptr<Tracer> tracer;
};

/// For `Agent::for_tenants`.
struct TenantOptions {
  /// What commands must not see, beside the tenants' folders, the settings and the state folder.
  std::vector<std::filesystem::path> hidden;
  /// A program that calls `run_command_line`, such as `tenter`. MCP servers that are commands start
  /// through it, so that they cannot make symlinks.
  std::filesystem::path launcher;
  /// Of one command hook, at a time.
  std::size_t max_hook_processes = 256;
};

}  // namespace tenter
