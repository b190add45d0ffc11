#include "terminal/keyboard.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>

#include <boost/asio/use_awaitable.hpp>

namespace tenter::app {

bool has_person() {
  return ::isatty(STDIN_FILENO) == 1 && ::isatty(STDERR_FILENO) == 1;
}

int open_terminal() {
  constexpr int flags = O_RDONLY | O_NOCTTY | O_CLOEXEC;
  std::array<char, PATH_MAX> name{};
  const int terminal =
      ::ttyname_r(STDIN_FILENO, name.data(), name.size()) == 0 ? ::open(name.data(), flags) : -1;
  return terminal >= 0 ? terminal : ::open("/dev/tty", flags);  // After su, the device is not ours.
}

Keyboard::Keyboard(CommandLoop& loop) : loop_{loop}, input_{loop.executor()} {}

std::deque<char>& Keyboard::typed_ahead() {
  static std::deque<char> keys;
  return keys;
}

std::optional<char> Keyboard::next_byte() {
  if (!typed_ahead().empty()) {
    const char byte = typed_ahead().front();
    typed_ahead().pop_front();
    return byte;
  }
  while (true) {
    pollfd readable{.fd = STDIN_FILENO, .events = POLLIN};
    if (::poll(&readable, 1, 0) > 0) {
      char byte = 0;
      const auto count = ::read(STDIN_FILENO, &byte, 1);
      if (count > 0) return byte;
      if (count == 0 || (errno != EINTR && errno != EAGAIN)) return std::nullopt;
    }
    if (!input_.is_open())
      input_.assign(::isatty(STDIN_FILENO) == 1 ? open_terminal()
                                                : ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
    loop_.run(input_.async_wait(asio::posix::descriptor_base::wait_read, asio::use_awaitable));
  }
}

}  // namespace tenter::app
