#pragma once

#include <sys/types.h>

#include <array>

#include <tenter/io/files.hpp>
#include <tenter/io/process.hpp>

// These block, and throw `std::system_error`.
namespace tenter {

class GroupKiller;
class TrapFilter;

/// Where a child has its lifeline: above the descriptors that scripts open by number.
inline constexpr int lifeline_number = 19;

struct Pipe {
  Descriptor reader;
  Descriptor writer;
};

Pipe make_pipe();

/// Starts `options.command` as the leader of a new session. It inherits only these descriptors.
/// `lifeline` is the reading end of a pipe: when the other end closes, its group is killed.
/// Before the program starts, its group is added to the list of `killer`.
pid_t spawn(const ProcessOptions& options, std::array<int, 3> standard_streams, int lifeline = -1,
            const GroupKiller* killer = nullptr, const TrapFilter* filter = nullptr);

/// Runs `work` in a child that shares our memory, for what must not happen to this process. It may
/// only call the kernel. Gives 0, or its `errno` if it gives false.
int run_in_child(const std::function<bool()>& work);

/// Waits for a child to end, and gives its status as `waitpid` does.
int reap(pid_t pid) noexcept;

}  // namespace tenter
