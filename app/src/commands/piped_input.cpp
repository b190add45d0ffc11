#include "commands/piped_input.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>

#include <tenter/io/text.hpp>

#include "log/log.hpp"
#include "program/exit_code.hpp"
#include "terminal/line_reader.hpp"

namespace tenter::app {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds patience_at_first = 3s;
/// A producer that has begun is surely meant, and a build may be quiet for a while.
constexpr std::chrono::seconds patience_once_begun = 60s;

bool is_redirected() {
  struct stat status{};
  return ::fstat(STDIN_FILENO, &status) == 0 &&
         (S_ISFIFO(status.st_mode) || S_ISREG(status.st_mode) || S_ISSOCK(status.st_mode));
}

/// The end of the input counts too.
bool input_comes_within(std::chrono::milliseconds time) {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  return ::poll(&input, 1, static_cast<int>(time.count())) != 0;
}

bool await_input(bool waits, bool has_begun) {
  if (waits) return input_comes_within(-1ms);
  const std::chrono::seconds patience = has_begun ? patience_once_begun : patience_at_first;
  if (input_comes_within(patience)) return true;
  log_warning(
      "stdin has been silent for {} s, so the model gets {}. To wait for its end, pass "
      "--wait-for-stdin; to skip it, add </dev/null.",
      patience.count(), has_begun ? "only what came before" : "none of it");
  return false;
}

}  // namespace

std::string read_piped_input(bool waits) {
  if (!is_redirected()) return {};
  std::string bytes;
  std::array<char, 65'536> buffer;
  while (await_input(waits, !bytes.empty())) {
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
