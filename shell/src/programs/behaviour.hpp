#pragma once

#include <functional>

#include <tenter/shell/analysis.hpp>

#include "expansion/scope.hpp"

// What well-known programs do with their arguments.

namespace tenter::shell {

/// Something that a command runs in turn.
struct Launch {
  /// If empty, a shell runs `code`, with `parameters` as `$@`.
  Words command;
  Word code;
  Words parameters;
  /// That shell's `$0`, if it is given one.
  std::optional<Word> name;
  /// See `Command::implied`.
  bool implied = true;
  /// That `code` is for a shell is a guess, so it need not parse.
  bool may_be_no_code = false;
  /// As for `eval` and `command`.
  bool in_this_shell = false;
  /// From the launcher's own.
  std::string directory;
  /// Absent: the launcher's own.
  std::optional<Word> input;
  bool remote = false;
  std::optional<std::vector<Mount>> mounts;
};

struct Behaviour {
  std::vector<Launch> launches;
  /// With their paths as written.
  std::vector<FileUse> files;

  void add(Access access, std::string path, bool recursive = false);
  /// Launches `words` once for each item, which takes the place of `placeholder`.
  void launch_for_each(const Words& items, const Words& words, std::string_view placeholder);

 private:
  void spend(std::size_t bytes);

  std::size_t spent_ = 0;
};

/// Takes a path as the command would.
using IsFolder = std::function<bool(const std::string&)>;

/// Also fills in the command's `transparent`, `code` and `script`.
Behaviour behaviour_of(Command& command, const IsFolder& is_folder);

// The parts of that, each of which passes over the programs that it does not know.
void follow_wrapper(Command& command, Behaviour& behaviour);
void follow_rtk(const Command& command, Behaviour& behaviour);
void follow_xargs(Command& command, Behaviour& behaviour);
void follow_interpreter(Command& command, Behaviour& behaviour);
void follow_console(const Command& command, Behaviour& behaviour);
void add_file_uses(const Command& command, Behaviour& behaviour);
void add_transfers(const Command& command, const IsFolder& is_folder, Behaviour& behaviour);

/// Where a container's `path` lies on this machine; empty if it goes with the container.
std::string outside_container(std::string_view path, std::span<const Mount> mounts);

}  // namespace tenter::shell
