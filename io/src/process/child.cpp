#include "process/child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include <fmt/format.h>

#include "process/environment.hpp"
#include "process/process_table.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

/// Above the descriptors that scripts open by number.
constexpr int lifeline_number = 19;

struct Pipe {
  Descriptor reader;
  Descriptor writer;
};

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot create a pipe");
  return {Descriptor{ends[0]}, Descriptor{ends[1]}};
}

/// A file in memory: unlike a pipe, it never blocks us or raises SIGPIPE if it goes unread.
Descriptor input_file(std::string_view input) {
  Descriptor file{input.empty() ? ::open("/dev/null", O_RDONLY | O_CLOEXEC)
                                : ::memfd_create("stdin", MFD_CLOEXEC)};
  if (!file) throw_errno("cannot prepare a program's input");
  file.write_all(input);
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) {
    if (text.find('\0') != std::string::npos) throw_errno("an argument holds a NUL byte", EINVAL);
    pointers.push_back(const_cast<char*>(text.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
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

/// Has the kernel kill `group` when the pipe's other end closes, as it does when we are killed.
void kill_on_close(const Descriptor& reader, pid_t group) {
  ::fcntl(reader.get(), F_SETOWN, -group);
  ::fcntl(reader.get(), F_SETSIG, SIGKILL);
  ::fcntl(reader.get(), F_SETFL, O_ASYNC);
}

Descriptor open_pidfd(pid_t pid) {
  return Descriptor{static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))};
}

void send_signal(const Descriptor& pidfd, int signal) {
  ::syscall(SYS_pidfd_send_signal, pidfd.get(), signal, nullptr, 0);
}

}  // namespace

Child::Child(const ProcessOptions& options) {
  const Descriptor input = input_file(options.input);
  Pipe out = make_pipe();
  Pipe err = options.on_stderr ? make_pipe() : Pipe{};
  const Descriptor& error_target = err.writer ? err.writer : out.writer;
  Pipe lifeline = make_pipe();
  leader_ =
      spawn(options, {input.get(), out.writer.get(), error_target.get()}, lifeline.reader.get());
  kill_on_close(lifeline.reader, leader_);
  lifeline_ = std::move(lifeline.writer);
  stdout_pipe = std::move(out.reader);
  stderr_pipe = std::move(err.reader);
  exit_notice = open_pidfd(leader_);
  if (!exit_notice) {
    const int error = errno;
    kill_and_reap();
    throw_errno("cannot watch a started program", error);
  }
}

Child::Child(Child&& other) noexcept
    : exit_notice{std::move(other.exit_notice)},
      stdout_pipe{std::move(other.stdout_pipe)},
      stderr_pipe{std::move(other.stderr_pipe)},
      leader_{std::exchange(other.leader_, 0)},
      lifeline_{std::move(other.lifeline_)},
      descendants_{std::move(other.descendants_)} {}

Child::~Child() {
  if (leader_ != 0) kill_and_reap();
}

void Child::ask_to_end() {
  for (const pid_t pid : family_of(leader_)) {
    // Once its parent has gone, nothing else would connect this process to us.
    if (::getsid(pid) != leader_) descendants_.push_back(open_pidfd(pid));
    ::kill(pid, SIGTERM);
  }
}

ProcessResult Child::kill_and_reap() {
  const pid_t leader = std::exchange(leader_, 0);
  kill_session(leader);
  for (const Descriptor& descendant : descendants_) send_signal(descendant, SIGKILL);

  int status = 0;
  while (::waitpid(leader, &status, 0) < 0 && errno == EINTR) {
  }
  if (WIFSIGNALED(status)) return {ProcessResult::Ending::signalled, WTERMSIG(status)};
  return {ProcessResult::Ending::exited, WEXITSTATUS(status)};
}

}  // namespace tenter
