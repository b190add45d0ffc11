#include "commands/piped_input.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "log/log.hpp"
#include "program/exit_code.hpp"
#include "terminal/line_reader.hpp"

namespace tenter::app {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds patience_with_pipe = 30s;
constexpr std::chrono::seconds patience_with_socket = 3s;

mode_t type_of_stdin() {
  struct stat status{};
  return ::fstat(STDIN_FILENO, &status) == 0 ? status.st_mode : 0;
}

/// The end of the input counts too.
bool input_comes_within(std::chrono::milliseconds time) {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  return ::poll(&input, 1, static_cast<int>(time.count())) != 0;
}

/// Gives false if there is none to wait for.
bool await_first_input(bool is_socket) {
  if (input_comes_within(is_socket ? patience_with_socket : patience_with_pipe)) return true;
  constexpr std::string_view remedy =
      "To wait for it, pass --wait-for-stdin; to skip it, add </dev/null.";
  if (!is_socket) {
    throw UsageError{
        fmt::format("stdin has been silent for {} s. {}", patience_with_pipe.count(), remedy)};
  }
  // A shell gives a pipe. Node gives each child a socket, and leaves it open if it has no input.
  log_warning("stdin has been silent for {} s, so the model gets none of it. {}",
              patience_with_socket.count(), remedy);
  return false;
}

}  // namespace

std::string read_piped_input(bool waits) {
  const mode_t type = type_of_stdin();
  if (!S_ISFIFO(type) && !S_ISREG(type) && !S_ISSOCK(type)) return {};
  if (!waits && !await_first_input(S_ISSOCK(type))) return {};
  std::string bytes;
  std::array<char, 65'536> buffer;
  while (input_comes_within(-1ms)) {
    const auto count = ::read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count == 0) break;
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (count < 0) throw UsageError{"stdin cannot be read; to skip it, add </dev/null"};
    bytes.append(buffer.data(), count);
    if (bytes.size() > max_prompt_bytes)
      throw UsageError{"stdin is larger than 16 MiB; save it in the workspace, and name the file"};
  }
  if (bytes.find('\0') != std::string::npos)
    throw UsageError{"stdin is UTF-16 or binary; pipe in UTF-8 text, or add </dev/null"};
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  return to_utf8(std::move(bytes));
}

}  // namespace tenter::app
