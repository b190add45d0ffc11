#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tenter/hooks/hook.hpp>

namespace tenter {

/// One handler, as an entry under `hooks` in the settings describes it.
struct ExternalHookSpec {
  enum class Type {
    /// A process for each call.
    command,
    /// One process for all calls, which reads and writes JSON lines.
    worker,
    http,
  };

  /// Claude Code's name, such as `PreToolUse`.
  std::string event;
  std::string matcher;
  Type type = Type::command;
  /// The command, or the URL.
  std::string target;
  /// If present, `target` is a program and these are its arguments. Otherwise `shell` runs it.
  std::optional<std::vector<std::string>> args;
  std::string shell = "/bin/sh";
  std::vector<std::pair<std::string, std::string>> headers;
  /// Absent: 600 s, but 30 s for `UserPromptSubmit` and 1.5 s for `SessionEnd`.
  std::optional<Duration> timeout;
  OnFailure on_failure = OnFailure::proceed;
  /// The call does not wait for it, and it decides nothing.
  bool async = false;
  /// With `async`: the reason for a block goes to the model too.
  bool async_rewake = false;
  /// For logs and records. Empty: the file name of its script or program, or the URL's host.
  std::string name;
  /// Its `if`: see `HookOptions::condition`.
  std::string condition;
  /// Its `CLAUDE_PROJECT_DIR`: where it runs, and where the paths of its `if` start. Absolute, with
  /// symlinks resolved. Empty: the workspace.
  std::filesystem::path directory;
  /// Variables for its program, on top of this process's.
  std::map<std::string, std::string> environment;
  /// See `HookOptions::shadow`. It does not go with `async`.
  bool shadow = false;
};

/// A script that the handler's command would run in `workspace`, and that does not exist; or an
/// empty path. Blocks.
std::filesystem::path missing_script(const ExternalHookSpec& spec,
                                     const std::filesystem::path& workspace);

struct ExternalHookOptions {
  /// Where workers start, and commands of a session that has no workspace. Empty: the current
  /// directory.
  std::filesystem::path directory;
  /// Where the files that `transcript_path` names are kept, as `SESSION_ID.jsonl`. Empty: a
  /// temporary folder that lasts as long as the hooks.
  std::filesystem::path transcripts;
  /// Of one command handler, at a time. Further calls wait, and their deadlines start later.
  std::size_t max_processes = 64;
  /// Called off the loop before each handler. If it gives a reason, the handler does not run, what
  /// it guards is blocked, and the run halts.
  std::function<std::string()> objection;
};

/// Makes ordinary hooks of programs and URLs that speak Claude Code's hook protocol. The hooks do
/// not need this object to stay alive.
class ExternalHooks {
 public:
  explicit ExternalHooks(ExternalHookOptions options = {});

  /// The events that Tenter has.
  static std::vector<std::string_view> events();

  /// Starts nothing yet. Where a hook that was made earlier has the same handler and also matches,
  /// this one is passed over. Throws `std::invalid_argument`.
  Hook make_hook(const ExternalHookSpec& spec);

  /// Gives `async` handlers `patience` to finish, then ends them and the workers. A live worker
  /// keeps `io_context::run` from returning. A later call of a hook starts its worker again.
  [[nodiscard]] Task<> close(Duration patience = std::chrono::seconds{2}) const;

 private:
  struct Made;

  std::shared_ptr<Made> made_;
};

}  // namespace tenter
