#include "terminal/key_watcher.hpp"

#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <optional>

#include <boost/algorithm/string/replace.hpp>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>

#include "async/scope_exit.hpp"
#include "terminal/keyboard.hpp"
#include "terminal/line_reader.hpp"
#include "terminal/screen.hpp"
#include "text/slices.hpp"

namespace tenter::app {
namespace {

/// An arrow key and a paste start with the same byte as Esc, and go on within this time.
constexpr Duration escape_delay = std::chrono::milliseconds{60};
constexpr std::size_t max_line_bytes = 8'192;
constexpr std::size_t max_shown_typed_bytes = 70;

/// The terminal's modes, while a watcher has changed them.
std::optional<termios>& saved_modes() {
  static std::optional<termios> modes;
  return modes;
}

void restore_modes() {
  if (const auto& modes = saved_modes()) ::tcsetattr(STDIN_FILENO, TCSANOW, &*modes);
}

void take_single_keys() {
  std::optional<termios> modes = saved_modes();
  if (!modes) return;
  modes->c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
  modes->c_iflag &= ~static_cast<tcflag_t>(ICRNL | INLCR);
  modes->c_cc[VMIN] = 1;
  modes->c_cc[VTIME] = 0;
  ::tcsetattr(STDIN_FILENO, TCSANOW, &*modes);
}

/// What turns `shown` into `wanted`, with the cursor at its end.
std::string redrawing(std::string_view shown, std::string_view wanted) {
  auto same = static_cast<std::size_t>(std::ranges::mismatch(shown, wanted).in1 - shown.begin());
  while (same < shown.size() && continues_character(shown[same])) --same;
  std::string output;
  for (const char byte : shown.substr(same)) output += continues_character(byte) ? "" : "\b \b";
  return output.append(wanted.substr(same));
}

}  // namespace

std::shared_ptr<KeyWatcher> KeyWatcher::shared(const asio::any_io_executor& executor) {
  static std::weak_ptr<KeyWatcher> current;
  if (auto watcher = current.lock()) return watcher;
  std::shared_ptr<KeyWatcher> watcher{new KeyWatcher{executor}};
  current = watcher;
  watcher->await_keys();
  watcher->await_signal();
  return watcher;
}

KeyWatcher::KeyWatcher(const asio::any_io_executor& executor)
    : terminal_{executor, open_terminal()},
      signals_{executor, SIGINT, SIGCONT},
      escape_timer_{executor} {
  [[maybe_unused]] static const int registered = std::at_quick_exit(restore_modes);
  terminal_.non_blocking(true);
  if (termios modes{}; ::tcgetattr(STDIN_FILENO, &modes) == 0) saved_modes() = modes;
  take_single_keys();
}

KeyWatcher::~KeyWatcher() {
  Screen::show_status(Screen::Status::typed_ahead, {});
  restore_modes();
  saved_modes().reset();
}

template <class... Results>
auto KeyWatcher::handler(void (KeyWatcher::*handle)(Results...)) {
  return [self = weak_from_this(), handle](boost::system::error_code aborted, Results... results) {
    if (const auto watcher = self.lock(); watcher && !aborted) (*watcher.*handle)(results...);
  };
}

void KeyWatcher::await_keys() {
  terminal_.async_wait(asio::posix::descriptor_base::wait_read, handler(&KeyWatcher::on_keys));
}

void KeyWatcher::await_signal() {
  signals_.async_wait(handler(&KeyWatcher::on_signal));
}

void KeyWatcher::on_keys() {
  std::array<char, 4096> buffer{};
  boost::system::error_code error;
  const std::string_view keys{buffer.data(), terminal_.read_some(asio::buffer(buffer), error)};
  has_hung_up_ = error && error != asio::error::would_block;
  if (!has_hung_up_) await_keys();
  typed_more_.notify_all();
  // The editor refuses a paste of this size, so it needs only to see its end.
  if (Keyboard::typed_ahead().size() > 2 * max_prompt_bytes)
    Keyboard::typed_ahead().resize(max_prompt_bytes + buffer.size());
  Keyboard::typed_ahead().insert(Keyboard::typed_ahead().end(), keys.begin(), keys.end());
  if (typed_.text().size() <= 2 * max_prompt_bytes) typed_.add(keys);

  if (typed_.ends_in_escape()) {
    escape_timer_.expires_after(escape_delay);
    escape_timer_.async_wait(handler(&KeyWatcher::on_silence));
  }
  if (is_reading_line_) return;
  std::string shown{trimmed(tail_of(typed_.text(), max_shown_typed_bytes))};
  boost::replace_all(shown, "\n", " ⏎ ");
  Screen::show_status(Screen::Status::typed_ahead,
                      shown.empty() ? "" : "next> " + printable_line(to_utf8(shown)));
}

void KeyWatcher::on_silence() {
  if (!typed_.ends_in_escape()) return;
  forget_keys();
  // A second signal could end the process, which is not for Esc to do.
  if (!std::exchange(has_interrupted_, true)) std::ignore = std::raise(SIGINT);
}

void KeyWatcher::on_signal(int signal) {
  if (signal == SIGCONT) {  // After Ctrl-Z, the shell has had the terminal.
    take_single_keys();
    Screen::note_line_ended();
  }
  if (signal == SIGINT && !std::exchange(has_interrupted_, true)) forget_keys();
  await_signal();
}

void KeyWatcher::forget_keys() {
  Keyboard::typed_ahead().clear();
  typed_ = {};
  Screen::show_status(Screen::Status::typed_ahead, {});
}

void KeyWatcher::discard_typed_ahead() {
  ::tcflush(terminal_.native_handle(), TCIFLUSH);
  forget_keys();
}

Task<std::string> KeyWatcher::read_line() {
  is_reading_line_ = true;
  const ScopeExit end_line{[this] {
    is_reading_line_ = false;
    Screen::err().write_now("\n");
  }};
  const auto caller = co_await asio::this_coro::cancellation_state;
  std::string shown;
  while (!has_hung_up_) {
    const std::size_t end = typed_.text().find('\n');
    std::string line = to_utf8(typed_.text().substr(0, std::min(end, max_line_bytes)));
    Screen::err().write_now(redrawing(shown, printable_line(line)));
    shown = printable_line(line);
    if (end != std::string::npos) {
      forget_keys();
      co_return line;
    }
    co_await typed_more_.wait();
    if (is_cancelled(caller)) throw_cancelled();
  }
  co_return "";
}

}  // namespace tenter::app
