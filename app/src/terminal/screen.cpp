#include "terminal/screen.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include <fmt/format.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <tenter/io/text.hpp>

namespace tenter::app {
namespace {

using namespace std::chrono_literals;

constexpr int patience_ms = 1000;

bool colour_is_wanted() {
  const char* no_colour = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return (!no_colour || *no_colour == '\0') && terminal && std::string_view{terminal} != "dumb";
}

/// JSON lets DEL and the C1 controls stand unescaped, and terminals obey the latter.
std::string escape_high_controls(std::string_view text) {
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : 0);
    if (text[i] == '\x7F') {
      escaped += "\\u007f";
    } else if (text[i] == '\xC2' && next >= 0x80 && next <= 0x9F) {
      escaped += fmt::format("\\u{:04x}", next);
      ++i;
    } else {
      escaped += text[i];
    }
  }
  return escaped;
}

}  // namespace

Screen::Screen(int descriptor)
    : descriptor_{descriptor},
      is_terminal_{::isatty(descriptor) == 1},
      has_colour_{is_terminal_ && colour_is_wanted()} {}

Screen& Screen::out() {
  static Screen screen{STDOUT_FILENO};
  return screen;
}

Screen& Screen::err() {
  static Screen screen{STDERR_FILENO};
  return screen;
}

void Screen::write(std::string_view bytes) {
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
  write(escape_high_controls(to_utf8(json::serialize(value))) + '\n');
}

std::string Screen::paint(Colour colour, std::string_view text) const {
  if (!has_colour_) return std::string{text};
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(colour), text);
}

void send_logs_to_stderr() {
  const auto colours =
      colour_is_wanted() ? spdlog::color_mode::automatic : spdlog::color_mode::never;
  spdlog::set_default_logger(spdlog::stderr_color_mt("tenter", colours));
  spdlog::set_pattern("%^%l:%$ %v");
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
  using namespace std::chrono_literals;
  if (duration >= 10ms) return short_duration(duration);
  if (duration >= 1ms) return fmt::format("{:.1f} ms", duration / 1.0ms);
  return fmt::format("{:.{}f} µs", duration / 1.0us, duration < 10us ? 1 : 0);
}

std::string subject_of(const json::object& args) {
  for (const char* key : {"command", "pattern", "path"}) {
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
