#pragma once

#include <sys/types.h>

#include <array>

#include "posix/descriptor.hpp"
#include "process/process.hpp"

// These block, and throw `std::system_error`.
namespace tenter {

struct Pipe {
  Descriptor reader;
  Descriptor writer;
};

Pipe make_pipe();

/// Starts `options.command` as the leader of a new session. It inherits only these descriptors.
pid_t spawn(const ProcessOptions& options, std::array<int, 3> standard_streams, int lifeline);

}  // namespace tenter
