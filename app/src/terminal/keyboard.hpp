#pragma once

#include <deque>
#include <optional>

#include <boost/asio/posix/stream_descriptor.hpp>

#include "program/command_loop.hpp"

namespace tenter::app {

/// Stdin and stderr are terminals.
bool has_person();

/// The terminal on stdin, opened anew, because making stdin non-blocking would do the same to
/// stdout and to the shell.
int open_terminal();

/// Reads stdin a byte at a time, so that what is typed ahead stays for whoever reads next. The loop
/// runs while it waits, so hooks go on and signals arrive.
class Keyboard {
 public:
  explicit Keyboard(CommandLoop& loop);

  /// What a `KeyWatcher` has read meanwhile. It comes first.
  static std::deque<char>& typed_ahead();

  /// Nothing at the end of the input. Throws `Interrupted` for a signal.
  std::optional<char> next_byte();

 private:
  CommandLoop& loop_;
  /// Only for waiting; a plain file never needs that, and cannot do it.
  asio::posix::stream_descriptor input_;
};

}  // namespace tenter::app
