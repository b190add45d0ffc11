#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/llm/scripted_model.hpp>
#include <tenter/runtime/run_agent.hpp>
#include <tenter/testing/test_loop.hpp>

namespace tenter::testing {

/// A session for a test of your hooks and tools. The model is scripted, the standard tools work in
/// a temporary folder, and time is virtual. It reads no settings, and has no hook but yours.
class ScriptedRun {
 public:
  explicit ScriptedRun(std::string tenant = {}, Metadata metadata = {});

  /// Puts a file in the workspace, with its folders.
  void write(const std::filesystem::path& path, std::string_view bytes) const;
  /// Nothing if the workspace has no such file.
  [[nodiscard]] std::optional<std::string> read(const std::filesystem::path& path) const;

  /// Gives the session a prompt, and runs it. An empty one goes on with a run that waits.
  RunResult run(std::string prompt = "Do the task.");

  [[nodiscard]] const Workspace& workspace() const { return folder_->workspace; }

 private:
  struct Folder {
    Workspace workspace;
  };
  /// It goes last, and takes its files along.
  std::shared_ptr<const Folder> folder_;

 public:
  /// It waits in real time for a command or a request, so that a slow one is not taken for hung.
  TestLoop loop{{.patience = std::chrono::hours{24}}};
  ScriptedModel model;
  HookManager hooks;
  ToolSet tools;
  /// For a guard, limits and the like. `run` sets the hooks and the emitter.
  RunOptions options;
  AgentState state;

  /// What has happened so far: each finished call, and each event as JSON.
  std::vector<AuditEntry> calls;
  std::vector<json::object> events;
};

}  // namespace tenter::testing
