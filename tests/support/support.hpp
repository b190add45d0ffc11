#pragma once

#include <sstream>

#include <tenter/tenter.hpp>

#include "support/third_party.hpp"

namespace tenter::test {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using namespace std::string_literals;
using Strings = std::vector<std::string>;

#if CATCH_VERSION_MAJOR >= 3
inline auto has(const std::string& text) {
  return Catch::Matchers::ContainsSubstring(text);
}
#else
inline auto has(const std::string& text) {
  return Catch::Matchers::Contains(text);
}
#endif

/// Has ctest report the test as skipped.
void skip_because(std::string_view reason);

std::string repeat(std::string_view text, std::size_t times);
std::string read_bytes(const fs::path& file);
std::vector<json::object> json_lines(const std::string& text);
std::string text_at(const json::object& object, std::string_view key);
Strings texts_at(const std::vector<json::object>& objects, std::string_view key);

/// Whether the process has gone, or goes within a few seconds.
bool process_ends(const std::string& pid);

/// A real event loop, driven until one task ends.
class Loop {
 public:
  void run(Task<> task);
  template <class T>
  T run(Task<T> task) {
    std::optional<T> result;
    run(keep(std::move(task), result));
    return std::move(result).value();
  }

  /// Cancels the task at the loop's next turn.
  void cancel();

  /// Cancels the task once a command has written a line to `file`.
  void cancel_when_written(fs::path file);

  asio::io_context& io() { return io_; }

 private:
  template <class T>
  static Task<> keep(Task<T> task, std::optional<T>& result) {
    result.emplace(co_await std::move(task));
  }

  asio::cancellation_signal signal_;
  asio::io_context io_;
};

/// Holds hooks and tools, deaf to cancellation, until the test opens it.
class Gate {
 public:
  [[nodiscard]] Task<> pass() const;
  void open() { *open_ = true; }

 private:
  std::shared_ptr<bool> open_ = std::make_shared<bool>();
};

/// A temporary folder.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const fs::path& root() const { return root_; }
  fs::path operator/(const fs::path& name) const { return root_ / name; }
  void write(const fs::path& name, std::string_view bytes) const;
  void write_script(const fs::path& name, const std::string& body) const;
  [[nodiscard]] std::string read(const fs::path& name) const { return read_bytes(root_ / name); }
  [[nodiscard]] bool contains(const fs::path& name) const;

 private:
  fs::path root_;
};

/// Collects what is logged while it lives.
class LogCapture {
 public:
  LogCapture();
  LogCapture(const LogCapture&) = delete;
  LogCapture& operator=(const LogCapture&) = delete;
  ~LogCapture() { restore_(); }

  [[nodiscard]] std::string text() const { return stream_.str(); }

 private:
  std::ostringstream stream_;
  std::function<void()> restore_;
};

/// Sets an environment variable while it lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

/// The standard tools on a scratch workspace, called directly.
struct ToolRig {
  ToolResult call(std::string_view tool, json::object args) {
    return loop.run(tools.find(tool)->call(std::move(args)));
  }

  Scratch workspace;
  ToolSet tools = standard_tools(Workspace{workspace.root()}, {.sandbox = Sandbox::none()});
  Loop loop;
};

/// A whole agent: real tools and hooks, and a scripted model.
struct Rig : ToolRig {
  Rig();

  /// Runs the rig's one session, again if it has run before.
  RunResult run() { return run(model); }
  RunResult run(Model& other);
  [[nodiscard]] RunOptions all_options() const;

  [[nodiscard]] std::vector<json::object> events_of(std::string_view type) const;
  [[nodiscard]] Strings outcomes() const { return texts_at(events_of("tool_finished"), "outcome"); }
  /// What the model was told, in its history's order.
  [[nodiscard]] Strings results() const;

  LogCapture log;
  ScriptedModel model;
  HookManager hooks;
  PermissionGuard guard{PermissionMode::bypass};
  EventEmitter emitter;
  std::optional<Snapshots> snapshots;
  Limits limits;
  /// For what the members above do not cover.
  RunOptions options;
  AgentState state{"Do the task."};
  std::vector<json::object> events;
};

inline json::value any_object() {
  return {{"type", "object"}};
}

}  // namespace tenter::test
