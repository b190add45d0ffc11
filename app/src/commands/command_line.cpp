#include "commands/command_line.hpp"

#include <csignal>
#include <limits>

#include <CLI/CLI.hpp>

#include <tenter/io/text.hpp>

#include "commands/exit_code.hpp"
#include "commands/run.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

template <class Number>
CLI::Validator at_least(Number minimum) {
  const auto check = [minimum](const std::string& text) -> std::string {
    Number number{};
    if (CLI::detail::lexical_cast(text, number) && number >= minimum) return "";
    return text + " is not a whole number of at least " + std::to_string(minimum);
  };
  return {check, ""};
}

void add_settings_flags(CLI::App& command, SettingsSources& sources) {
  command.add_option("--workspace", sources.workspace, "The folder to work in (default: this one)")
      ->type_name("DIR");
  command.add_option("--settings", sources.files, "A trusted settings file; repeatable")
      ->type_name("FILE")
      ->allow_extra_args(false);
  command
      .add_option("--claude-settings", sources.claude_files, "The same, in Claude Code's format")
      ->type_name("FILE")
      ->allow_extra_args(false);
  command.add_flag("--trust", sources.trust_workspace,
                   "Apply the workspace's own settings in full");
  command
      .add_option("--permission-mode", sources.permission_mode,
                  "default, acceptEdits, plan, dontAsk or bypassPermissions")
      ->type_name("MODE");
}

void add_run_flags(CLI::App& command, RunRequest& request) {
  command.add_option("prompt", request.prompt, "The task; - reads it from stdin");
  command
      .add_option("--model", request.model.spec,
                  "openai:NAME or script:FILE (default: TENTER_MODEL, then settings)")
      ->type_name("PROVIDER:NAME");
  command.add_option("--base-url", request.model.base_url, "The model's server, with its /v1")
      ->type_name("URL");
  add_settings_flags(command, request.settings);
  command.add_option("--output", request.output, "What goes to stdout")
      ->transform(CLI::IsMember({"text", "json", "stream-json"}, CLI::ignore_case))
      ->capture_default_str();

  const auto add_number = [&](const char* name, auto& number, int minimum, const char* help) {
    using Number = std::remove_reference_t<decltype(number)>;
    command.add_option(name, number, help)
        ->type_name("N")
        ->check(at_least<Number>(minimum))
        ->capture_default_str();
  };
  add_number("--max-steps", request.limits.max_steps, 1, "Stop after this many replies");
  add_number("--token-budget", request.limits.token_budget, 1, "Stop after this many tokens");
  add_number("--max-retries", request.limits.max_retries, 0, "Retries of one request to the model");
  add_number("--context-tokens", request.context_tokens, 1, "Warn when a request grows past this");
  add_number("--idle-timeout", request.model.idle_seconds, 1,
             "Seconds that the model may be silent");
}

int dispatch(int argc, char** argv, const std::vector<Hook>& extra_hooks) {
  CLI::App program{
      "Runs LLM agents in real repositories, with a chain of hooks around every tool call.",
      "tenter"};
  program.require_subcommand(1);

  RunRequest run{.extra_hooks = extra_hooks};
  add_run_flags(*program.add_subcommand("run", "Give an agent one task"), run);

  try {
    program.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return program.exit(help);
  } catch (const CLI::ParseError& error) {
    throw UsageError{std::string{error.what()} + ". See tenter --help, or tenter COMMAND --help."};
  }
  return run_command(std::move(run));
}

}  // namespace

int run_program(int argc, char** argv, const std::vector<Hook>& extra_hooks) {
  // A closed pipe must end the run in order, not the process at once with its commands running.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  send_logs_to_stderr();
  try {
    return dispatch(argc, argv, extra_hooks);
  } catch (const UsageError& error) {
    report_error(error.what());
    return exit_usage;
  } catch (const std::exception& error) {
    report_error(error.what());
    return exit_failure;
  }
}

}  // namespace tenter::app
