#pragma once

#include <map>
#include <optional>

#include <tenter/shell/word.hpp>

#include "syntax/syntax.hpp"

namespace tenter::shell {

struct Variable {
  /// One word, unless it is an array.
  Words value;
  bool exported = false;
  /// It was set on a path that may not be taken.
  bool doubtful = false;
};

struct Function {
  const Script* script;
  const Node* body;
};

/// A folder of this machine that a container sees.
struct Mount {
  std::string outside;
  std::string inside;
};

/// What a shell would know at one point of a script. A subshell gets a copy.
struct Scope {
  using Hidden = std::map<std::string, std::optional<Variable>>;

  /// `$@` is kept as an array named `@`.
  std::map<std::string, Variable, std::less<>> variables;
  /// What the running function's local variables stand in front of.
  Hidden hidden;
  std::map<std::string, Function, std::less<>> functions;
  /// What `trap` has put off until the shell ends.
  Words traps;

  std::string directory;
  std::string previous_directory;
  std::vector<std::string> pushed_directories;
  /// Where the shell stays if the statement's `cd` fails, as it well may.
  std::string directory_on_failure;
  /// Where it may be instead of `directory`.
  std::string other_directory;

  bool exits_on_error = false;
  /// An `exit`, `return`, `break` or `continue` has been passed.
  bool has_left = false;
  /// A variable, an option or a `cd` that may not have run leaves in doubt what commands do.
  bool unsettled = false;

  bool remote = false;
  /// In a new container, whose other files do not matter.
  std::optional<std::vector<Mount>> mounts;

  /// Nothing if neither the script nor the environment of commands has set it.
  [[nodiscard]] std::optional<Variable> find(std::string_view name) const;
  void assign(const std::string& name, Words value);
  /// From `NAME=value`.
  void assign_exported(const Word& assignment);
  /// Returns false if it is local already.
  bool make_local(const std::string& name);
  /// Drops the local variables. `callers` is what `hidden` held before the call.
  void end_function(Hidden callers);

  /// The next statement runs whether or not this one failed.
  void end_statement();
  /// Keeps what holds whichever of the two ways the script went. Returns whether a value was lost.
  bool merge(const Scope& other);
  /// What a new shell inherits.
  [[nodiscard]] Scope for_new_shell() const;

  /// What a copy costs, roughly in bytes.
  [[nodiscard]] std::size_t weight() const;
};

}  // namespace tenter::shell
