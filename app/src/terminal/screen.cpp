#include "terminal/screen.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <mutex>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>

#include <tenter/io/json_line.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "audit/wording.hpp"

namespace tenter::app {
namespace {

using namespace std::chrono_literals;

constexpr int patience_ms = 1000;
constexpr std::size_t max_held_bytes = std::size_t{4} << 20U;

/// Of the terminal that both screens share. Other threads log, hence the lock.
struct Cursor {
  std::mutex mutex;
  bool at_line_start = true;
  /// By `Screen::Status`; and how many lines of it stand on the screen.
  std::array<std::string, 3> status;
  std::ptrdiff_t status_lines = 0;
  bool is_held = false;
  std::vector<std::pair<Screen*, std::string>> held;
  std::size_t held_bytes = 0;
};

Cursor& cursor() {
  static Cursor shared;
  return shared;
}

bool is_set(const char* variable, std::string_view other_than = "") {
  const char* value = std::getenv(variable);
  return value && *value != '\0' && value != other_than;
}

class ScreenSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 protected:
  void sink_it_(const spdlog::details::log_msg& message) override {
    Screen& err = Screen::err();
    const auto level = spdlog::level::to_string_view(message.level);
    const Colour colour = message.level > spdlog::level::warn ? Colour::red : Colour::yellow;
    err.write(
        fmt::format("{} {}\n", err.paint(colour, fmt::format("{}:", level)), message.payload));
  }

  void flush_() override {}
};

}  // namespace

Screen::Screen(int descriptor)
    : descriptor_{descriptor},
      is_terminal_{::isatty(descriptor) == 1},
      can_redraw_{is_terminal_ && is_set("TERM", "dumb")},
      has_colour_{can_redraw_ && !is_set("NO_COLOR")} {}

Screen& Screen::out() {
  static Screen screen{STDOUT_FILENO};
  return screen;
}

Screen& Screen::err() {
  static Screen screen{STDERR_FILENO};
  return screen;
}

void Screen::show_status(Status part, std::string_view text) {
  const std::scoped_lock lock{cursor().mutex};
  if (text.ends_with('\n')) text.remove_suffix(1);
  std::string& shown = cursor().status.at(static_cast<std::size_t>(part));
  if (std::exchange(shown, std::string{text}) != text) draw_status();
}

void Screen::draw_status() {
  if (!err().can_redraw() || !cursor().at_line_start || cursor().is_held) return;
  erase_status();
  std::string text;
  for (const std::string& part : cursor().status) append_line(text, part);
  if (text.empty()) return;
  cursor().status_lines = std::ranges::count(text, '\n') + 1;
  // With wrapping off, a long line stays one line, so it is known how many to erase.
  err().send(fmt::format("\x1b[?7l{}\x1b[?7h", text));
}

void Screen::erase_status() {
  const std::ptrdiff_t lines = std::exchange(cursor().status_lines, 0);
  if (lines > 0) err().send(lines == 1 ? "\r\x1b[K" : fmt::format("\r\x1b[{}A\x1b[J", lines - 1));
}

Screen::Hold::Hold() {
  const std::scoped_lock lock{cursor().mutex};
  cursor().is_held = true;
}

Screen::Hold::~Hold() {
  const std::scoped_lock lock{cursor().mutex};
  cursor().is_held = false;
  cursor().held_bytes = 0;
  for (const auto& [screen, bytes] : std::exchange(cursor().held, {}))
    screen->write_over_status(bytes);
}

void Screen::note_line_ended() {
  const std::scoped_lock lock{cursor().mutex};
  cursor().at_line_start = true;
  cursor().status_lines = 0;
}

void Screen::write(std::string_view bytes) {
  const std::scoped_lock lock{cursor().mutex};
  if (is_terminal_ && cursor().is_held && cursor().held_bytes < max_held_bytes) {
    cursor().held_bytes += bytes.size();
    cursor().held.emplace_back(this, bytes);
  } else {
    write_over_status(bytes);
  }
}

void Screen::write_now(std::string_view bytes) {
  const std::scoped_lock lock{cursor().mutex};
  write_over_status(bytes);
}

void Screen::write_over_status(std::string_view bytes) {
  if (bytes.empty()) return;
  if (is_terminal_) {
    erase_status();
    cursor().at_line_start = bytes.ends_with('\n');
  }
  send(bytes);
}

void Screen::send(std::string_view bytes) {
  while (!bytes.empty() && !broken_) {
    // Waiting here, and not in the write, lets Ctrl-C get past a reader that has stopped reading.
    pollfd writable{.fd = descriptor_, .events = POLLOUT};
    const int ready = ::poll(&writable, 1, interrupted_ ? patience_ms : -1);
    if (ready < 0 && errno == EINTR) {
      interrupted_ = true;
      continue;
    }
    const auto count = ready > 0 ? ::write(descriptor_, bytes.data(),
                                           std::min<std::size_t>(bytes.size(), PIPE_BUF))
                                 : 0;
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
    broken_ = count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN);
  }
}

void Screen::write_json(const json::value& value) {
  write(as_one_line(to_utf8(json::serialize(value))) + '\n');
}

std::string Screen::paint(Colour colour, std::string_view text) const {
  if (!has_colour_) return std::string{text};
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(colour), text);
}

void send_logs_to_stderr() {
  spdlog::set_default_logger(
      std::make_shared<spdlog::logger>("tenter", std::make_shared<ScreenSink>()));
}

void report_error(std::string_view message) {
  Screen& screen = Screen::err();
  screen.write(fmt::format("{} {}\n", screen.paint(Colour::red, "error:"), printable(message)));
}

std::string short_duration(Duration duration) {
  if (duration < 1ms) return "<1 ms";
  if (duration < 1s) return fmt::format("{} ms", duration / 1ms);
  return fmt::format("{:.1f} s", std::chrono::duration<double>{duration}.count());
}

std::string fine_duration(Duration duration) {
  if (duration >= 10ms) return short_duration(duration);
  // Not a long double, which fmt 9 can round to "1." with no digit after the point.
  const double microseconds = std::chrono::duration<double, std::micro>{duration}.count();
  if (duration >= 1ms) return fmt::format("{:.1f} ms", microseconds / 1000);
  return fmt::format("{:.{}f} µs", microseconds, duration < 10us ? 1 : 0);
}

std::string subject_of(const json::object& args) {
  return excerpt(main_argument(args));
}

std::string agent_mark(std::string_view agent) {
  if (agent.empty()) return {};
  return Screen::err().paint(Colour::dim, fmt::format("[{}]", excerpt(agent, 40))) + ' ';
}

std::string excerpt(std::string_view text, std::size_t characters) {
  const std::string start = preview(text, characters);
  return printable_line(start) + (start.size() < text.size() ? "…" : "");
}

}  // namespace tenter::app
