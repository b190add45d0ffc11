#include "command_line/parser.hpp"

#include <CLI/CLI.hpp>

#include "program/exit_code.hpp"

namespace tenter::app {
namespace {

void describe(const CLI::App& command, const std::string& path, std::vector<CommandHelp>& all) {
  CommandHelp help{path, command.get_description()};
  for (const CLI::Option* option : command.get_options()) {
    // After a colon, CLI11 adds its checks.
    const std::string type = option->get_type_name();
    help.options.push_back({option->get_name(),
                            option->get_expected_max() > 0 ? type.substr(0, type.find(':')) : "",
                            option->get_description()});
  }
  const auto below = command.get_subcommands(nullptr);
  for (const CLI::App* one : below)
    help.commands.emplace_back(one->get_name(), one->get_description());
  all.push_back(std::move(help));
  for (const CLI::App* one : below)
    describe(*one, path + (path.empty() ? "" : " ") + one->get_name(), all);
}

}  // namespace

Flag Flag::required() const {
  return Flag{option_->required()};
}

Flag Flag::shows_default() const {
  return Flag{option_->capture_default_str()};
}

Flag Flag::if_bare(const char* value) const {
  return Flag{option_->expected(0, 1)->default_str(value)};
}

Flag Flag::one_of(const std::vector<std::string>& words) const {
  return Flag{option_->transform(CLI::IsMember(words, CLI::ignore_case))};
}

Flag Flag::needs(Flag other) const {
  return Flag{option_->needs(other.option_)};
}

Flag Flag::excludes(Flag other) const {
  return Flag{option_->excludes(other.option_)};
}

Flag Flags::text(const char* name, std::string& value, const char* type, const char* help) {
  // An unset shell variable must not pass for a flag left out.
  const auto not_empty = [](const std::string& given) {
    return given.empty() ? "it is empty" : "";
  };
  return Flag{command_->add_option(name, value, help)->type_name(type)->check(not_empty)};
}

void Flags::texts(const char* name, std::vector<std::string>& values, const char* type,
                  const char* help) {
  command_->add_option(name, values, help)->type_name(type)->allow_extra_args(false);
}

void Flags::words(const char* name, std::vector<std::string>& values, const char* type,
                  const char* help) {
  command_->add_option(name, values, help)->type_name(type);
}

Flag Flags::toggle(const char* name, bool& value, const char* help) {
  return Flag{command_->add_flag(name, value, help)};
}

template <class Number>
Flag Flags::number(const char* name, Number& value, int minimum, const char* help) {
  const auto in_range = [minimum](const std::string& given) -> std::string {
    Number parsed{};
    if (CLI::detail::lexical_cast(given, parsed) && std::cmp_greater_equal(parsed, minimum) &&
        std::in_range<std::int64_t>(parsed))
      return "";
    return given + " is not a whole number of at least " + std::to_string(minimum);
  };
  const Flag flag{command_->add_option(name, value, help)->type_name("N")->check(in_range)};
  return value > 0 ? flag.shows_default() : flag;
}

template Flag Flags::number(const char*, int&, int, const char*);
template Flag Flags::number(const char*, std::int64_t&, int, const char*);
template Flag Flags::number(const char*, std::size_t&, int, const char*);

Flag Flags::dollars(const char* name, double& value, const char* help) {
  const auto in_range = [](const std::string& given) -> std::string {
    double parsed = 0;
    if (CLI::detail::lexical_cast(given, parsed) && parsed >= 1e-6 && parsed <= 1e9) return "";
    return given + " is not an amount from 0.000001 to 1000000000; write one such as 12.50";
  };
  return Flag{command_->add_option(name, value, help)->type_name("DOLLARS")->check(in_range)};
}

Parser::Parser(const char* help, Action action)
    : program_{std::make_unique<CLI::App>(help, "tenter")},
      group_{program_.get()},
      chosen_{std::move(action)} {
  program_->require_subcommand(0, 1);
  program_->set_version_flag("--version", "tenter " TENTER_VERSION, "Print the version and exit");
}

Parser::~Parser() = default;

Flags Parser::own_flags() {
  return Flags{program_.get()};
}

void Parser::start_group(const char* name, const char* help) {
  group_ = program_->add_subcommand(name, help)->require_subcommand(1);
}

Flags Parser::add_command(const char* name, const char* help, Action action) {
  return Flags{group_->add_subcommand(name, help)->callback([this, action = std::move(action)] {
    chosen_ = action;
  })};
}

int Parser::run(int argc, char** argv) {
  try {
    program_->parse(argc, argv);
  } catch (const CLI::Success& help) {
    return program_->exit(help);
  } catch (const CLI::ParseError& error) {
    throw UsageError{std::string{error.what()} + ". See tenter --help, or tenter COMMAND --help."};
  }
  for (const CLI::Option* flag : program_->get_options()) {
    if (flag->count() > 0 && !program_->get_subcommands().empty())
      throw UsageError{flag->get_name() + " stands before the command. Put it after."};
  }
  return chosen_();
}

std::vector<CommandHelp> Parser::help() const {
  std::vector<CommandHelp> all;
  describe(*program_, "", all);
  return all;
}

}  // namespace tenter::app
