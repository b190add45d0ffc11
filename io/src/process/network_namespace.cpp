#include "process/network_namespace.hpp"

#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include <fmt/format.h>

#include <tenter/io/strings.hpp>

#include "process/descriptor_channel.hpp"
#include "process/spawn.hpp"

// A child goes to the kernel directly, because a sanitizer would take its descriptors for ours.
namespace tenter {
namespace {

int open_in_child(const char* file, int flags) {
  return static_cast<int>(::syscall(SYS_openat, AT_FDCWD, file, flags));
}

int socket_in_child(int family) {
  return static_cast<int>(::syscall(SYS_socket, family, SOCK_STREAM | SOCK_NONBLOCK, 0));
}

bool write_in_child(const char* file, std::string_view text) {
  return ::syscall(SYS_write, open_in_child(file, O_WRONLY), text.data(), text.size()) > 0;
}

bool start_loopback() {
  ifreq request{{"lo"}};
  request.ifr_flags = IFF_UP;
  return ::syscall(SYS_ioctl, socket_in_child(AF_INET), SIOCSIFFLAGS, &request) == 0;
}

/// In a file of /proc. Empty if there is none.
std::string number_after(const Descriptor& file, std::string_view label) {
  std::array<char, 1024> buffer{};
  if (::pread(file.get(), buffer.data(), buffer.size() - 1, 0) <= 0) return {};
  const std::string_view text = buffer.data();
  const std::size_t start = text.find(label);
  if (start == std::string_view::npos) return {};
  const std::string_view rest = trimmed(text.substr(start + label.size()));
  return std::string{rest.substr(0, rest.find_first_not_of("0123456789"))};
}

}  // namespace

UserNamespace::UserNamespace()
    : user_map_{fmt::format("{0} {0} 1", ::geteuid())},
      group_map_{fmt::format("{0} {0} 1", ::getegid())} {}

bool UserNamespace::enter_new(int others) const {
  return ::syscall(SYS_unshare, CLONE_NEWUSER | others) == 0 &&
         write_in_child("/proc/self/setgroups", "deny") &&
         write_in_child("/proc/self/uid_map", user_map_) &&
         write_in_child("/proc/self/gid_map", group_map_);
}

NetworkNamespace::NetworkNamespace() {
  const UserNamespace owner;
  const DescriptorChannel channel;
  const int error = run_in_child([&] {
    return owner.enter_new(CLONE_NEWNET) && start_loopback() &&
           channel.send(open_in_child("/proc/self/ns/user", O_RDONLY)) &&
           channel.send(open_in_child("/proc/self/ns/net", O_RDONLY)) &&
           channel.send(open_in_child("/proc/self/net/sockstat", O_RDONLY)) &&
           channel.send(open_in_child("/proc/self/net/dev", O_RDONLY));
  });
  user_ = channel.receive();
  network_ = channel.receive();
  socket_counts_ = channel.receive();
  traffic_ = channel.receive();
  if (!network_) throw_errno("cannot make a network namespace", error == 0 ? EMFILE : error);
}

bool NetworkNamespace::is_unused() const {
  // A device's line starts with the bytes that it has received.
  return number_after(socket_counts_, "sockets: used ") == "0" &&
         number_after(traffic_, " lo:") == "0";
}

bool NetworkNamespace::enter() const {
  return ::setns(user_.get(), CLONE_NEWUSER) == 0 && ::setns(network_.get(), CLONE_NEWNET) == 0;
}

NetworkNamespace::Listener NetworkNamespace::listen(std::uint16_t port, Family family) const {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
  } address{};
  if (family == Family::v4) {
    address.v4 = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  } else {
    address.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = in6addr_loopback};
  }
  socklen_t size = sizeof address;
  const DescriptorChannel channel;
  // A low port, too, takes the privileges that the child has in there.
  run_in_child([&] {
    const int socket = enter() ? socket_in_child(address.any.sa_family) : -1;
    return ::syscall(SYS_bind, socket, &address, size) == 0 &&
           ::syscall(SYS_listen, socket, SOMAXCONN) == 0 && channel.send(socket);
  });
  Descriptor socket = channel.receive();
  ::getsockname(socket.get(), &address.any, &size);
  return {std::move(socket),
          ntohs(family == Family::v4 ? address.v4.sin_port : address.v6.sin6_port)};
}

}  // namespace tenter
