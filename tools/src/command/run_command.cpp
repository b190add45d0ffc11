#include "command/run_command.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/cancellation.hpp>
#include <tenter/io/time_text.hpp>
#include <tenter/tools/redaction.hpp>

#include "async/scope_exit.hpp"
#include "command/background_commands.hpp"
#include "command/command_result.hpp"
#include "core/invocation_data.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds max_timeout = std::chrono::hours{1};

/// Must be awaited shielded.
Task<ToolResult> start_in_background(const Invocation& call, const Sandbox& sandbox,
                                     ProcessOptions process, CommandRun run) {
  const auto session = root_of(session_of(call));
  if (!session)
    co_return ToolResult::error("Only a call in a session can start a background command.");
  if (const auto stage = detail::InvocationData::of(call).stage.lock())
    run.observer = co_await blocking([&] { return stage->observe_writes(); });
  // Python would keep its output until it has a full buffer.
  process.environment.emplace_back("PYTHONUNBUFFERED=1");
  if (!session->background) session->background = std::make_shared<BackgroundCommands>();
  const auto commands = session->background;
  const auto command = co_await commands->start(sandbox, call, std::move(process), std::move(run));
  if (!command->failure.empty())
    co_return ToolResult::error("It did not start: " + command->failure);
  co_return ToolResult::ok(fmt::format(
      "Started {} in the background. Use use_process to read its output, write to it or stop it.",
      command->id));
}

Task<ToolResult> run_command(const Invocation& call, const Workspace& workspace,
                             const StandardToolOptions& options) {
  const std::string_view command = call.string_arg("command");
  if (command.size() >= shell::max_command_bytes) {
    co_return ToolResult::error(
        "The command is longer than 128 KiB. Write it to a file and run that.");
  }
  const bool is_background = call.effects().background;
  Duration timeout = is_background ? Duration::max() : options.command_timeout;
  if (const auto asked = integer_in(call.args(), "timeout_ms")) {
    timeout = std::min(milliseconds{*asked}, max_timeout);
  }

  OutputCapture output{max_kept_output};
  ProcessOptions process{.command = {"bash", "-c", "--", std::string{command}},
                         .directory = workspace.root(),
                         .environment = environment_for(call, options.pass_environment),
                         .timeout = timeout,
                         .on_stdout = capture_into(output, max_total_output)};
  if (const auto& session = session_of(call); session && !session->shell_preamble.empty()) {
    // On the command's first line, so that its errors keep their line numbers.
    process.command.back().insert(0, R"(eval "$TENTER_PREAMBLE"; unset TENTER_PREAMBLE; )");
    process.environment.push_back("TENTER_PREAMBLE=" + session->shell_preamble);
  }
  CommandRun run;
  if (auto context = detail::InvocationData::of(call).command_context.lock())
    run.context = std::move(context);
  if (is_background)
    co_return co_await shielded(
        start_in_background(call, options.sandbox, std::move(process), run));

  run.context->output_so_far = [&] {
    return with_markers_for(worth_redacting(run.report->secrets), output.text());
  };
  const ScopeExit ended{[&] { run.context->output_so_far = nullptr; }};
  const ProcessResult result =
      co_await shielded(run_command_confined(options.sandbox, call, std::move(process), run));
  ToolResult answer = result_of_command(options.sandbox, call, output, *run.report, result);
  if (answer.is_error) {
    answer.text.insert(0, headline(result, timeout) + (answer.text.empty() ? "" : "\n"));
  } else if (answer.text.empty()) {
    add_note(answer, no_output_note);
  }
  co_return answer;
}

}  // namespace

Tool run_command_tool(const Workspace& workspace, const StandardToolOptions& options) {
  return {
      "run_command",
      fmt::format("Run a bash command in the workspace and get its output, with stderr. It has "
                  "no stdin and {} by default. Each call is a new shell, and what it starts with & "
                  "ends with it. For a server or a watcher, set background.",
                  duration_text(options.command_timeout)),
      arguments_schema(R"({
            "command": {"type": "string", "minLength": 1},
            "timeout_ms": {"type": "integer", "minimum": 1, "description": "At most an hour"},
            "background": {"type": "boolean", "description": "Returns an id for use_process at once"}
          })",
                       {"command"}),
      [workspace, options](const Invocation& call) {
        return run_command(call, workspace, options);
      },
      {.effects = [workspace,
                   sandbox = options.sandbox](const json::object& args) -> Task<Effects> {
        const bool sandboxed = co_await is_active(sandbox);
        co_return Effects{.commands = {std::string{string_in(args, "command")}},
                          .sandboxed = sandboxed,
                          .directory = workspace.resolve(""),
                          .isolated = sandboxed && !reaches_outside(sandbox),
                          .strict = sandboxed && is_strict(sandbox),
                          .background = flag_in(args, "background")};
      }}};
}

}  // namespace tenter
