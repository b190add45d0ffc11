#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/shell/arguments.hpp>

#include "command/background_commands.hpp"
#include "command/command_result.hpp"
#include "command/process_input.hpp"
#include "command/run_command.hpp"
#include "core/calls.hpp"
#include "core/standard_names.hpp"
#include "core/tool_definition.hpp"
#include "text/json_text.hpp"
#include "text/shell_quoting.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

constexpr milliseconds max_wait = 1h;
constexpr milliseconds wait_after_input = 500ms;
constexpr std::size_t max_unsent_bytes = std::size_t{1} << 20U;

std::string with_input(const shell::Command& reader, const std::string& input) {
  std::string text;
  for (const shell::Word& word : reader.words)
    text += shell_argument(shell::shown(word.text)) + ' ';
  return text + "<<< " + single_quoted(input);
}

/// The commands that would do what `input` does to a process that `starter` has started. Any of its
/// programs may be the one that reads it.
std::vector<std::string> as_commands(const shell::Analysis& starter, const std::string& input) {
  if (starter.commands.empty() || !starter.complete) return {input};
  std::vector<std::string> commands;
  for (const shell::Command& command : starter.commands) {
    const bool is_shell = shell::one_of(command.program, "sh|bash|dash|zsh|ksh|ash|mksh|fish");
    if ((is_shell && command.script.empty() && !shell::Arguments{command.args}.has("-c")) ||
        shell::one_of(command.program, "eval|source|.")) {
      commands.push_back(input);
    } else if (!command.only_reads && !command.transparent) {
      commands.push_back(with_input(command, input));
    }
  }
  if (commands.empty()) commands.push_back(with_input(starter.commands.front(), input));
  return commands;
}

Task<> declare_input(const json::object& args, std::shared_ptr<SessionLink> session,
                     Effects& effects) {
  const auto command =
      BackgroundCommands::find(session->root().background.get(), string_in(args, "id"));
  effects = effects_of_input(command->call, command->open_line, string_in(args, "input"));
  co_return;
}

/// Must be awaited shielded.
Task<ToolResult> use_process(const Invocation& call, const Sandbox& sandbox) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  const auto& session = session_of(call);
  const auto command = BackgroundCommands::find(
      session ? session->root().background.get() : nullptr, call.string_arg("id"));
  const std::string input{call.string_arg("input")};
  const bool is_input_refused =
      !input.empty() && (command->has_ended() || command->input.unsent.size() > max_unsent_bytes);
  if (!input.empty() && !is_input_refused) {
    command->input.write(input);
    command->open_line = open_line_of(command->open_line + input);
  }

  const auto asked = integer_in(call.args(), "wait_ms");
  const milliseconds wait =
      asked ? milliseconds{*asked} : wait_after_input * (input.empty() ? 0 : 1);
  const Deadline deadline = deadline_after(std::min(wait, max_wait));
  while (!command->has_ended() && Clock::now() < deadline && !is_cancelled(caller))
    co_await command->changed.wait(deadline);
  const bool stops = flag_in(call.args(), "stop") && !command->has_ended();
  if (stops) command->job.cancel();
  while (stops && !command->has_ended()) co_await command->changed.wait();

  const OutputCapture output = std::exchange(command->output, OutputCapture{max_kept_output});
  const auto& ending = command->result;
  const bool was_stopped = ending && ending->ending == ProcessResult::Ending::cancelled;
  ToolResult result = result_of_command(sandbox, command->call, output, *command->run.report,
                                        was_stopped ? std::nullopt : ending);
  std::string state = was_stopped ? "was stopped." : "is running.";
  if (ending && !was_stopped) state = "has ended. " + headline(*ending, command->timeout);
  if (!command->failure.empty()) state = "failed: " + command->failure;
  result.text.insert(0,
                     fmt::format("{} {}{}", command->id, state, result.text.empty() ? "" : "\n"));
  if (is_input_refused) add_note(result, "[It does not read its input, so that was not sent.]");
  result.is_error |= is_input_refused || !command->failure.empty();
  co_return result;
}

}  // namespace

Effects effects_of_input(const Invocation& starter, const std::string& open_line,
                         std::string_view input) {
  if (input.empty()) return {.directory = starter.effects().directory};
  if (open_line.size() + input.size() >= shell::max_command_bytes / 2)
    throw std::runtime_error{"The input is longer than 64 KiB. Write it to a file instead."};
  Effects effects = starter.effects();
  effects.commands = as_commands(starter.parsed_command(), open_line + std::string{input});
  return effects;
}

std::string open_line_of(const std::string& input) {
  std::size_t end = input.rfind('\n');
  while (end != std::string::npos && end > 0 && input[end - 1] == '\\')
    end = input.rfind('\n', end - 1);
  return input.substr(end + 1);
}

Tool use_process_tool(const Sandbox& sandbox) {
  const Tool tool{
      std::string{process_tool},
      "Get the new output of a background command, and its exit code once it has one. It can first "
      "write to the command's stdin, wait, or stop it.",
      arguments_schema(R"({
        "id": {"type": "string", "minLength": 1, "description": "Such as p1"},
        "input": {"type": "string", "description": "Sent as it is, so end a line with a newline"},
        "wait_ms": {"type": "integer", "minimum": 0, "description": "Waits this long, or until it ends"},
        "stop": {"type": "boolean"}
      })",
                       {"id"}),
      [sandbox](const Invocation& call) { return shielded(use_process(call, sandbox)); },
      {.effects = [](const json::object& /*args*/) -> Task<Effects> { co_return Effects{}; }}};
  detail::ToolDefinition definition = detail::ToolDefinition::of(tool);
  definition.in_session = declare_input;
  return detail::ToolDefinition::tool_of(std::move(definition));
}

}  // namespace tenter
