#include "terminal/screen.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <mutex>
#include <utility>

#include <fmt/format.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>

#include <tenter/io/json_line.hpp>
#include <tenter/io/text.hpp>

namespace tenter::app {
namespace {

using namespace std::chrono_literals;

constexpr int patience_ms = 1000;

constexpr std::string_view erase_line = "\r\x1b[K";

/// Of the terminal that both screens share. Other threads log, hence the lock.
struct Cursor {
  std::mutex mutex;
  bool at_line_start = true;
  bool after_status = false;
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

void Screen::show_status(std::string_view text) {
  const std::scoped_lock lock{cursor().mutex};
  if (!err().can_redraw() || !cursor().at_line_start || (text.empty() && !cursor().after_status))
    return;
  cursor().after_status = !text.empty();
  // With wrapping off, a long status stays on the one line that can be erased.
  err().send(fmt::format("{}\x1b[?7l{}\x1b[?7h", erase_line, text));
}

void Screen::note_line_ended() {
  const std::scoped_lock lock{cursor().mutex};
  cursor().at_line_start = true;
}

void Screen::write(std::string_view bytes) {
  if (bytes.empty()) return;
  const std::scoped_lock lock{cursor().mutex};
  if (is_terminal_) {
    if (std::exchange(cursor().after_status, false)) err().send(erase_line);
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
  for (const char* key : {"command", "pattern", "path", "url"}) {
    const json::value* value = args.if_contains(key);
    if (value && value->is_string()) return excerpt(value->get_string());
  }
  return args.empty() ? "" : excerpt(json::serialize(args));
}

std::string excerpt(std::string_view text, std::size_t characters) {
  const std::string start = preview(text, characters);
  return printable_line(start) + (start.size() < text.size() ? "…" : "");
}

}  // namespace tenter::app
