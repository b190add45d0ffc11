#include "process/group_killer.hpp"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <mutex>

#include "async/idle_keeper.hpp"

namespace tenter {
namespace {

/// Its input has a line `+ ID` or `- ID` for each change to the list.
constexpr const char* script = R"(groups=' '
while read -r sign id; do
  case $sign$groups in
    +*) groups="$groups$id " ;;
    *" $id "*) groups="${groups%% $id *} ${groups#* $id }" ;;
  esac
done
for id in $groups; do kill -9 -$id; done)";

}  // namespace

std::shared_ptr<GroupKiller> GroupKiller::shared() {
  static std::mutex mutex;
  static std::weak_ptr<GroupKiller> latest;
  const std::scoped_lock lock{mutex};
  std::shared_ptr<GroupKiller> killer = latest.lock();
  if (!killer || !killer->is_running()) latest = killer = std::make_shared<GroupKiller>();
  keep_while_idle(killer);
  return killer;
}

GroupKiller::GroupKiller() {
  const int reader = input_.reader.get();
  pid_ = spawn({.command = {"/bin/sh", "-c", script}, .directory = "/"}, {reader, reader, reader});
}

GroupKiller::~GroupKiller() {
  ::kill(pid_, SIGKILL);
  reap(pid_);
}

bool GroupKiller::add(pid_t group) const {
  return send('+', group);
}

void GroupKiller::remove(pid_t group) const {
  std::ignore = send('-', group);
}

bool GroupKiller::send(char sign, pid_t group) const {
  std::array<char, 16> line{sign, ' '};
  char* end = std::to_chars(&line[2], &line.back(), group).ptr;
  *end = '\n';
  return ::syscall(SYS_write, input_.writer.get(), line.data(), end + 1 - line.data()) > 0;
}

bool GroupKiller::is_running() const {
  siginfo_t exit{};
  return ::waitid(P_PID, static_cast<id_t>(pid_), &exit, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         exit.si_pid == 0;
}

}  // namespace tenter
