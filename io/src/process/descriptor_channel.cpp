#include "process/descriptor_channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace tenter {
namespace {

/// It has room for one descriptor.
class ControlMessage {
 public:
  ControlMessage() {
    cmsghdr* control = CMSG_FIRSTHDR(&header);
    control->cmsg_len = CMSG_LEN(sizeof(int));
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
  }

  [[nodiscard]] void* descriptor() { return CMSG_DATA(CMSG_FIRSTHDR(&header)); }

  msghdr header{.msg_control = &control_, .msg_controllen = CMSG_SPACE(sizeof(int))};

 private:
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control_{};
};

}  // namespace

DescriptorChannel::DescriptorChannel() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0)
    throw_errno("cannot create a socket");
  childs_end_ = Descriptor{ends[0]};
  parents_end_ = Descriptor{ends[1]};
}

bool DescriptorChannel::send(int descriptor) const {
  ControlMessage message;
  std::memcpy(message.descriptor(), &descriptor, sizeof descriptor);
  return descriptor >= 0 && ::syscall(SYS_sendmsg, childs_end_.get(), &message.header, 0) == 0;
}

Descriptor DescriptorChannel::receive(int patience_ms) const {
  pollfd arrival{.fd = parents_end_.get(), .events = POLLIN};
  ::poll(&arrival, 1, patience_ms);
  ControlMessage message;
  int descriptor = -1;
  if (::recvmsg(parents_end_.get(), &message.header, MSG_CMSG_CLOEXEC) == 0 &&
      (message.header.msg_flags & MSG_CTRUNC) == 0)
    std::memcpy(&descriptor, message.descriptor(), sizeof descriptor);
  return Descriptor{descriptor};
}

}  // namespace tenter
