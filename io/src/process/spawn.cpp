#include "process/spawn.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <csignal>

#include <fmt/format.h>

#include "process/environment.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

/// Above the descriptors that scripts open by number.
constexpr int lifeline_number = 19;

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) {
    if (text.find('\0') != std::string::npos) throw_errno("an argument holds a NUL byte", EINVAL);
    pointers.push_back(const_cast<char*>(text.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot create a pipe");
  return {Descriptor{ends[0]}, Descriptor{ends[1]}};
}

pid_t spawn(const ProcessOptions& options, std::array<int, 3> standard_streams, int lifeline) {
  const std::string& name = options.command.at(0);
  const auto program = name.find('/') == std::string::npos ? find_program(name) : fs::path{name};
  if (!program) throw_errno(fmt::format("cannot find {} on PATH", name), ENOENT);
  const auto arguments = c_strings(options.command);
  const auto environment = c_strings(options.environment);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < 3; ++i) ::posix_spawn_file_actions_adddup2(&actions, standard_streams[i], i);
  ::posix_spawn_file_actions_adddup2(&actions, lifeline, 3);
  ::posix_spawn_file_actions_addclosefrom_np(&actions, 4);  // Asio's sockets lack CLOEXEC.
  ::posix_spawn_file_actions_adddup2(&actions, 3, lifeline_number);
  ::posix_spawn_file_actions_addclose(&actions, 3);
  ::posix_spawn_file_actions_addchdir_np(&actions, options.directory.c_str());

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  ::sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t pid = 0;
  const int error = ::posix_spawn(&pid, program->c_str(), &actions, &attributes, arguments.data(),
                                  environment.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw_errno(fmt::format("cannot start {}", name), error);
  return pid;
}

}  // namespace tenter
