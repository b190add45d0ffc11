#pragma once

#include "support/support.hpp"

namespace tenter::test {

inline const Strings bypass{"--permission-mode", "bypassPermissions"};

struct ProgramOptions {
  /// Beside `PATH`, the whole environment.
  Strings environment;
  std::string input;
  /// Connects all three streams to a pseudo-terminal, whose output counts as `out`.
  bool terminal = false;
};

struct Finished {
  /// The exit status, or 128 plus the signal.
  int code = 0;
  std::string out;
  std::string err;

  [[nodiscard]] json::object object() const { return json::parse(out).as_object(); }
};

/// A real child process.
class Program {
 public:
  explicit Program(Strings command, const ProgramOptions& options = {});
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  /// Reads the terminal until `text` next appears.
  void expect(const std::string& text);
  /// Waits for it on stdout.
  [[nodiscard]] std::string first_line() const;
  void type(const std::string& keys) const;
  void signal(int number) const;
  Finished finish();

 private:
  bool read_terminal();

  Scratch streams_;
  int pid_ = 0;
  int terminal_ = -1;
  std::string screen_;
  std::size_t seen_ = 0;
};

/// Waits until a command has written a line to `file`, and gives it.
std::string await_file(const fs::path& file);

/// The built `tenter`, with a home and a workspace of its own.
struct Cli {
  /// The command for a run of `script` in the workspace.
  [[nodiscard]] Strings scripted(const std::string& script, const Strings& flags = {}) const;
  Finished run_script(const std::string& script, const Strings& flags = {}) const;
  /// Any subcommand, in the workspace.
  Finished tenter(Strings arguments) const;

  /// `flags`, and one that lets commands write in `shared`. What they write in the workspace is out
  /// of sight until they end.
  [[nodiscard]] Strings sharing(Strings flags = {}) const;
  /// A command that goes to that folder first.
  [[nodiscard]] std::string in_shared(const std::string& command) const {
    return "cd " + shared.root().string() + "; " + command;
  }

  /// The id of the workspace's latest session.
  [[nodiscard]] std::string latest() const;
  [[nodiscard]] fs::path state() const { return home / ".local/state/tenter"; }

  Scratch home;
  Scratch workspace;
  Scratch shared;
  ProgramOptions options{.environment = {"HOME=" + home.root().string()}};
};

/// Runs a bash script that must succeed, and gives its output.
std::string shell(const fs::path& folder, const std::string& script);

/// A script that makes each call, given as `"tool": …, "args": …`, in a step of its own.
std::string script_of(const Strings& calls);
std::string write_call(const std::string& path, const std::string& content = "x");
std::string command_call(const std::string& command);

}  // namespace tenter::test
