#include "process/group_killer.hpp"

#include <csignal>

#include "process/spawn.hpp"

namespace tenter {

GroupKiller::GroupKiller() {
  Pipe line = make_pipe();
  const int reader = line.reader.get();
  pid_ = spawn({.command = {"/bin/sh", "-c", "read -r group && { read -r _; kill -9 -$group; }"},
                .directory = "/"},
               {reader, reader, reader});
  input_ = std::move(line.writer);
}

GroupKiller::~GroupKiller() {
  ::kill(pid_, SIGKILL);
  reap(pid_);
}

}  // namespace tenter
