#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "program/command_loop.hpp"
#include "terminal/prompt_history.hpp"

namespace tenter::app {

inline constexpr std::size_t max_prompt_bytes = std::size_t{16} << 20U;

/// Where an interactive session gets its prompts and commands.
class LineReader {
 public:
  virtual ~LineReader() = default;

  /// Nothing at the end of the input. Throws `Interrupted` for a signal, and `UsageError` for a
  /// line past `max_prompt_bytes`.
  virtual std::optional<std::string> read() = 0;
};

struct Completions {
  /// The end of the line that a choice replaces.
  std::string word;
  std::vector<std::string> choices;
};

/// What a line editor asks of its session. These may throw.
struct EditorActions {
  std::function<std::string()> prompt;
  /// For Tab: takes the line up to the cursor, and gives what its last word could become.
  std::function<Completions(std::string_view)> complete;
  /// For Shift-Tab.
  std::function<void()> next_mode;
};

/// Lines of stdin, as they are.
std::unique_ptr<LineReader> plain_reader(CommandLoop& loop);

/// libedit on stdin and stderr, which must be terminals. A paste is one line, whatever it holds.
std::unique_ptr<LineReader> line_editor(CommandLoop& loop, PromptHistory& prompts,
                                        EditorActions actions);

}  // namespace tenter::app
