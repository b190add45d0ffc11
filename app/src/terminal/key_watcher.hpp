#pragma once

#include <memory>
#include <string>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include <tenter/io/condition.hpp>

#include "terminal/typed_text.hpp"

namespace tenter::app {

/// Reads the terminal while a task runs, so that Esc can stop that as Ctrl-C does. Other keys
/// answer a question, or else wait for the `Keyboard`.
class KeyWatcher : public std::enable_shared_from_this<KeyWatcher> {
 public:
  /// There is one at a time, which lasts while anybody holds it.
  static std::shared_ptr<KeyWatcher> shared(const asio::any_io_executor& executor);

  KeyWatcher(const KeyWatcher&) = delete;
  KeyWatcher& operator=(const KeyWatcher&) = delete;
  ~KeyWatcher();

  void discard_typed_ahead();
  /// Echoes a line as it is typed, and gives it. One reader at a time.
  Task<std::string> read_line();

 private:
  explicit KeyWatcher(const asio::any_io_executor& executor);

  /// A completion handler that calls `handle`, unless the wait was aborted or the watcher has gone.
  template <class... Results>
  auto handler(void (KeyWatcher::*handle)(Results...));
  void await_keys();
  void await_signal();
  void on_keys();
  void on_signal(int signal);
  void on_silence();
  void forget_keys();

  asio::posix::stream_descriptor terminal_;
  asio::signal_set signals_;
  asio::steady_timer escape_timer_;
  TypedText typed_;
  Condition typed_more_;
  bool is_reading_line_ = false;
  bool has_hung_up_ = false;
  bool has_interrupted_ = false;
};

}  // namespace tenter::app
