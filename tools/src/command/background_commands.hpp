#pragma once

#include <tenter/io/output_capture.hpp>

#include "async/background.hpp"
#include "process/input_feed.hpp"
#include "sandbox/confinement.hpp"

namespace tenter {

inline constexpr std::size_t max_kept_output = 30'000;
inline constexpr std::size_t max_total_output = std::size_t{256} << 20U;

/// A command that goes on after the call that started it.
struct BackgroundCommand {
  std::string id;
  Invocation call;
  CommandRun run;
  Duration timeout{};
  InputFeed input;
  /// The input since its last complete line, which is judged again with what follows.
  std::string open_line;
  /// Since the model last looked.
  OutputCapture output{max_kept_output};
  bool has_started = false;
  /// One of these is set once it has ended.
  std::optional<ProcessResult> result;
  std::string failure;
  Condition changed;
  Background::Job job;

  [[nodiscard]] bool has_ended() const { return result || !failure.empty(); }
};

/// Those of a session and its children. Destroying this ends them. Its tasks must be awaited
/// shielded.
class BackgroundCommands {
 public:
  using Entry = std::shared_ptr<BackgroundCommand>;

  /// Returns once the command has started, or failed to. Throws if the session has too many.
  Task<Entry> start(Sandbox sandbox, Invocation call, ProcessOptions process, CommandRun run);
  /// Throws, with advice for the model, if `commands` is null or has no such command.
  static Entry find(const BackgroundCommands* commands, std::string_view id);
  Task<> stop_all();
  /// Those that this session of the tree has started.
  Task<> stop_those_of(std::string session_id);

  [[nodiscard]] const std::vector<Entry>& all() const { return commands_; }

 private:
  std::vector<Entry> commands_;
  Background jobs_;
};

}  // namespace tenter
