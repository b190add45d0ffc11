#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace CLI {
class App;
class Option;
}  // namespace CLI

// CLI11 takes long to compile, so one source file has it.
namespace tenter::app {

/// What `--help` says of a command.
struct CommandHelp {
  struct Option {
    /// With its dashes; an argument has none.
    std::string name;
    /// Such as `DIR`; empty for a switch.
    std::string type;
    std::string help;
  };

  /// Such as `keys create`; empty for the program.
  std::string path;
  std::string help;
  std::vector<Option> options;
  /// The names of those under it, each with its help.
  std::vector<std::pair<std::string, std::string>> commands;
};

class Flag {
 public:
  explicit Flag(CLI::Option* option) : option_{option} {}

  Flag required() const;
  Flag shows_default() const;
  /// It may stand with no value, and then has this one.
  Flag if_bare(const char* value) const;
  Flag one_of(const std::vector<std::string>& words) const;
  Flag needs(Flag other) const;
  Flag excludes(Flag other) const;

 private:
  CLI::Option* option_;
};

/// One command's flags. The values must outlive the parser.
class Flags {
 public:
  explicit Flags(CLI::App* command) : command_{command} {}

  Flag text(const char* name, std::string& value, const char* type, const char* help);
  void texts(const char* name, std::vector<std::string>& values, const char* type,
             const char* help);
  /// Any number of arguments that are no flags.
  void words(const char* name, std::vector<std::string>& values, const char* type,
             const char* help);
  Flag toggle(const char* name, bool& value, const char* help);
  /// For `int`, `std::int64_t` and `std::size_t`.
  template <class Number>
  Flag number(const char* name, Number& value, int minimum, const char* help);
  /// Takes more than 0.
  Flag dollars(const char* name, double& value, const char* help);

 private:
  CLI::App* command_;
};

class Parser {
 public:
  /// Gives the exit code.
  using Action = std::function<int()>;

  /// `action` is for a line with no command.
  Parser(const char* help, Action action);
  ~Parser();

  Flags own_flags();
  /// The commands that are added from now on stand under `name`.
  void start_group(const char* name, const char* help);
  Flags add_command(const char* name, const char* help, Action action);

  /// Runs the chosen action, or prints the help or the version. Throws `UsageError`.
  int run(int argc, char** argv);
  /// The program's first.
  [[nodiscard]] std::vector<CommandHelp> help() const;

 private:
  std::unique_ptr<CLI::App> program_;
  CLI::App* group_;
  Action chosen_;
};

}  // namespace tenter::app
