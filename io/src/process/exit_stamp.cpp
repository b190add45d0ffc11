#include "process/exit_stamp.hpp"

#include <sys/stat.h>

#include <csignal>

#include "process/spawn.hpp"

namespace tenter {

ExitStamp::ExitStamp(const Descriptor& file) : file_{file} {
  constexpr std::array<timespec, 2> epoch{};
  ::futimens(file.get(), epoch.data());
  Pipe line = make_pipe();
  // Our commands are killed at the same moment, and the pause covers their last writes.
  pid_ = spawn({.command = {"/bin/sh", "-c", "read -r _; sleep 0.05; echo"}, .directory = "/"},
               {line.reader.get(), file.get(), file.get()});
  lifeline_ = std::move(line.writer);
}

ExitStamp::~ExitStamp() {
  ::futimens(file_.get(), nullptr);
  ::kill(pid_, SIGKILL);
  reap(pid_);
}

}  // namespace tenter
