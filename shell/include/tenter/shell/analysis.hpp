#pragma once

#include <deque>
#include <optional>

#include <tenter/io/path.hpp>
#include <tenter/shell/word.hpp>

// What a bash command would run and touch. A hook gets this from `parsed_command()`, and any other
// program from `analyse`.

namespace tenter::shell {

/// Linux's limit on one argument, with its NUL.
inline constexpr std::size_t max_command_bytes = 131'072;

/// The `program` that stands for whatever database a one-liner hands a statement to.
inline constexpr std::string_view embedded_sql_client = "sql";

/// One program that would be run, with its arguments.
struct Command {
  /// The first word, without its folder.
  std::string program;
  /// The rest. Those of git start at its subcommand.
  Words args;
  /// All of it, with the `NAME=value` words that lead it.
  Words words;
  std::size_t assignments = 0;
  /// Absolute, or starting with a mark.
  std::string directory;

  Word input;
  Word output;
  /// Its stdout goes to a file.
  bool output_taken = false;
  /// For a shell or an interpreter: the code that it runs, or else the file that holds that.
  Word code;
  std::string script;
  /// The variables in it that nothing has set.
  std::vector<std::string> unset_variables;

  /// The command that runs it.
  int parent = no_command;
  /// Whoever allows the parent means this too, as with `npx prettier`, and unlike `find -exec`.
  bool implied = false;
  /// It does nothing but run its children, like `timeout`.
  bool transparent = false;
  /// Variables, options or its path may make it do more than its name and `args` say.
  bool altered = false;
  /// On another machine, or in a container.
  bool remote = false;
  /// It changes nothing, and reads only in the workspace. Its children and its output's redirects
  /// do not count.
  bool only_reads = false;
};

enum class Access {
  /// Names and attributes, but no content.
  inspect,
  read,
  /// Leaves what exists as it is.
  create,
  write,
  move,
  remove,
  change_mode,
};

/// Something that would be done to a path, which may hold marks.
struct FileUse {
  Access access;
  /// Absolute and without `..`, or starting with a mark.
  std::string path;
  bool recursive = false;
  int command = no_command;
  bool by_redirect = false;
  /// The redirect is `>>`.
  bool appends = false;
  bool remote = false;
  /// It counts only for the files that `path` matches now.
  bool is_guess = false;
  /// `path` after symlinks.
  std::string real;
  /// What it would be if an earlier `cd` had failed; usually empty.
  std::string astray;
  /// The file, or those that the pattern matches now.
  std::vector<ResolvedPath> found;
  /// `found` is all of them.
  bool located = false;

  [[nodiscard]] bool changes() const { return access >= Access::create; }
};

/// What shell code would do, as far as that shows without running it.
struct Analysis {
  /// In the order in which they would start. A loop's appear once for each round.
  std::deque<Command> commands;
  std::vector<FileUse> files;
  /// Why some of it could not be read at all; usually empty.
  std::string problem;
  /// False if it may run something that is not in `commands`, or with other arguments.
  bool complete = true;

  /// Whether it changes nothing, and reads only in the workspace.
  [[nodiscard]] bool only_reads() const;
  /// The same, but it may also read what a search of the workspace finds, as `find | xargs wc`
  /// does. A symlink among those could lead anywhere.
  [[nodiscard]] bool only_reads_found_files(std::string_view workspace) const;
  /// Whether a redirect could write to any file.
  [[nodiscard]] bool redirects_blindly() const;
};

/// Where shell code would run.
struct Surroundings {
  /// The workspace: absolute, and free of symlinks.
  std::filesystem::path root;
  /// Where the code starts.
  std::filesystem::path directory;
  /// Whether to look at the disk, which blocks. If not, no symlink or pattern is followed.
  bool use_disk = true;
  /// As in `Workspace::fenced`.
  bool fenced = false;
};

/// Adds what `code` would do to `analysis`. It runs nothing, and takes bounded time and memory.
void analyse(std::string_view code, const Surroundings& surroundings, Analysis& analysis);

/// The same for one command that starts in `directory`, which also counts as the workspace. Blocks.
Analysis analyse(std::string_view code, const std::filesystem::path& directory);

}  // namespace tenter::shell
