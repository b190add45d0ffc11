#include "process/spawn.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include <fmt/format.h>

#include <tenter/io/environment.hpp>

#include "process/group_killer.hpp"
#include "process/supervision.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) {
    if (text.find('\0') != std::string::npos) throw_errno("an argument holds a NUL byte", EINVAL);
    pointers.push_back(const_cast<char*>(text.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

/// What the child needs, made beforehand, since it shares our memory and may only call the kernel.
struct Launch {
  const char* program;
  const char* directory;
  std::vector<char*> arguments;
  std::vector<char*> environment;
  std::array<int, 3> standard_streams;
  int lifeline;
  const GroupKiller* killer;
  const Supervision* supervision;
  const TrapFilter* filter;
};

bool inherit(int descriptor, int as) {
  return ::dup2(descriptor, as) == as && ::fcntl(as, F_SETFD, 0) == 0;
}

/// Has the kernel kill the caller's group when the pipe's other end closes. `posix_spawn` would
/// leave this to the parent, which may be killed before it gets there.
bool die_with(int lifeline) {
  return ::fcntl(lifeline, F_SETOWN, -::getpid()) == 0 &&
         ::fcntl(lifeline, F_SETSIG, SIGKILL) == 0 && ::fcntl(lifeline, F_SETFL, O_ASYNC) == 0 &&
         inherit(lifeline, lifeline_number);
}

/// Asio's sockets lack CLOEXEC.
void close_others(const Launch& launch) {
  int next = 3;
  const auto keep = [&](int descriptor) {
    while (next < descriptor) ::close(next++);
    ::fcntl(next++, F_SETFD, 0);
  };
  if (launch.lifeline >= 0) keep(lifeline_number);
  if (launch.supervision) {
    for (const Descriptor& descriptor : launch.supervision->descriptors) keep(descriptor.get());
  }
  ::closefrom(next);
}

/// Returns only if it fails.
bool become(const Launch& launch) {
  for (int number = 1; number < NSIG; ++number) {
    constexpr std::array<std::uint64_t, 4> default_action{};
    // Not through libc, where a sanitizer would note the change in the memory that we share.
    ::syscall(SYS_rt_sigaction, number, default_action.data(), nullptr, sizeof(std::uint64_t));
  }
  bool ready = ::setsid() > 0 && ::chdir(launch.directory) == 0;
  ready = ready && (!launch.killer || launch.killer->add(::getpid()));
  if (launch.supervision && launch.supervision->prepare_child)
    ready = ready && launch.supervision->prepare_child();
  ready = ready && (!launch.filter || launch.filter->install());
  for (int i = 0; i < 3; ++i) ready = ready && inherit(launch.standard_streams[i], i);
  if (ready && (launch.lifeline < 0 || die_with(launch.lifeline))) {
    close_others(launch);
    const sigset_t none{};
    ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
    ::execve(launch.program, launch.arguments.data(), launch.environment.data());
  }
  return false;
}

/// With signals blocked, so that none of our handlers runs in the child.
pid_t fork_into(const std::function<bool()>& work, volatile int& error) {
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t pid = ::vfork();  // NOLINT(bugprone-unsafe-functions): see `die_with`
  if (pid == 0) {
    if (!work()) error = errno;
    ::_exit(127);
  }
  if (pid < 0) error = errno;
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return pid;
}

}  // namespace

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot create a pipe");
  return {Descriptor{ends[0]}, Descriptor{ends[1]}};
}

pid_t spawn(const ProcessOptions& options, std::array<int, 3> standard_streams, int lifeline,
            const GroupKiller* killer, const TrapFilter* filter) {
  const std::string& name = options.command.at(0);
  const auto program = name.find('/') == std::string::npos ? find_program(name) : fs::path{name};
  if (!program) throw_errno(fmt::format("cannot find {} on PATH", name), ENOENT);
  const Launch launch{program->c_str(),
                      options.directory.c_str(),
                      c_strings(options.command),
                      c_strings(options.environment),
                      standard_streams,
                      lifeline,
                      killer,
                      options.supervision,
                      filter};
  volatile int error = 0;
  const pid_t pid = fork_into([&] { return become(launch); }, error);
  if (error == 0) return pid;
  if (pid > 0 && killer) killer->remove(pid);
  if (pid > 0) reap(pid);
  if (std::error_code missing; !is_directory(options.directory, missing))
    throw_errno("cannot open the folder " + options.directory.string(), error);
  throw_errno(fmt::format("cannot start {}", name), error);
}

int run_in_child(const std::function<bool()>& work) {
  volatile int error = 0;
  if (const pid_t pid = fork_into(work, error); pid > 0) reap(pid);
  return error;
}

int reap(pid_t pid) noexcept {
  int status = 0;
  while (::waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

}  // namespace tenter
