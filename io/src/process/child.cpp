#include "process/child.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "process/process_table.hpp"
#include "process/spawn.hpp"
#include "process/supervision.hpp"

namespace tenter {
namespace {

/// A file in memory: unlike a pipe, it never blocks us or raises SIGPIPE if it goes unread.
Descriptor input_file(std::string_view input) {
  Descriptor file{input.empty() ? ::open("/dev/null", O_RDONLY | O_CLOEXEC)
                                : ::memfd_create("stdin", MFD_CLOEXEC)};
  if (!file) throw_errno("cannot prepare a program's input");
  file.write_all(input);
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

Descriptor open_pidfd(pid_t pid) {
  return Descriptor{static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))};
}

void send_signal(const Descriptor& pidfd, int signal) {
  ::syscall(SYS_pidfd_send_signal, pidfd.get(), signal, nullptr, 0);
}

}  // namespace

Child::Child(const ProcessOptions& options, RunningPrograms& running) : running_{&running} {
  Pipe in = options.feed ? make_pipe() : Pipe{input_file(options.input)};
  Pipe out = make_pipe();
  Pipe err = options.on_stderr ? make_pipe() : Pipe{};
  const Descriptor& error_target = err.writer ? err.writer : out.writer;
  Pipe lifeline = make_pipe();
  const Supervision* supervision = options.supervision;
  if (supervision && supervision->starts_namespace) killer_ = GroupKiller::shared();
  std::optional<TrapFilter> filter;
  if (supervision && supervision->trap.admit) filter.emplace(supervision->trap.scope);
  leader_ = spawn(options, {in.reader.get(), out.writer.get(), error_target.get()},
                  lifeline.reader.get(), killer_.get(), filter ? &*filter : nullptr);
  running.add(leader_);
  if (filter) trap_listener = filter->take_listener();
  lifeline_ = std::move(lifeline.writer);
  if (options.feed) stdin_reader_ = std::move(in.reader);
  stdin_pipe = std::move(in.writer);
  stdout_pipe = std::move(out.reader);
  stderr_pipe = std::move(err.reader);
  exit_notice = open_pidfd(leader_);
  if (!exit_notice || (filter && !trap_listener)) {
    const int error = errno;
    kill_and_reap();
    throw_errno("cannot watch a started program", error);
  }
}

Child::Child(Child&& other) noexcept
    : exit_notice{std::move(other.exit_notice)},
      stdin_pipe{std::move(other.stdin_pipe)},
      stdout_pipe{std::move(other.stdout_pipe)},
      stderr_pipe{std::move(other.stderr_pipe)},
      trap_listener{std::move(other.trap_listener)},
      running_{other.running_},
      leader_{std::exchange(other.leader_, 0)},
      lifeline_{std::move(other.lifeline_)},
      killer_{std::move(other.killer_)},
      stdin_reader_{std::move(other.stdin_reader_)},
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
  running_->remove(leader);
  if (killer_) {
    ::kill(-leader, SIGKILL);  // A namespace ends with its first process, which is in the group.
    killer_->remove(leader);
  } else {
    kill_session(leader);
  }
  for (const Descriptor& descendant : descendants_) send_signal(descendant, SIGKILL);
  killer_.reset();

  const int status = reap(leader);
  if (WIFSIGNALED(status)) return {ProcessResult::Ending::signalled, WTERMSIG(status)};
  return {ProcessResult::Ending::exited, WEXITSTATUS(status)};
}

}  // namespace tenter
