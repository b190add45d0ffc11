#pragma once

#include <cstdint>
#include <string>

#include <tenter/io/files.hpp>

namespace tenter {

/// Moves a child into a new user namespace, as the same user and group.
class UserNamespace {
 public:
  UserNamespace();

  /// Before `execve`. It only calls the kernel. `others` are further flags for `unshare`.
  [[nodiscard]] bool enter_new(int others = 0) const;

 private:
  std::string user_map_;
  std::string group_map_;
};

/// A network that has only a loopback, and in which this process can listen. A socket stays in the
/// network where it was made, so no process has to relay or to keep the network alive.
class NetworkNamespace {
 public:
  struct Listener {
    Descriptor socket;
    std::uint16_t port = 0;
  };
  enum class Family { v4, v6 };

  /// Blocks. Throws `std::system_error`.
  NetworkNamespace();

  /// On the loopback address, and for 0 on any port. No socket if that is taken. Blocks.
  [[nodiscard]] Listener listen(std::uint16_t port, Family family = Family::v4) const;

  /// For a child, before `execve`. It only calls the kernel.
  [[nodiscard]] bool enter() const;

  /// Whether it is as good as new: it has no socket, and has never carried a packet. Blocks.
  [[nodiscard]] bool is_unused() const;

 private:
  /// It owns the network, so that no privilege is needed.
  Descriptor user_;
  Descriptor network_;
  Descriptor socket_counts_;
  Descriptor traffic_;
};

}  // namespace tenter
