#include "command/run_command.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <tenter/io/output_capture.hpp>
#include <tenter/io/process.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/time_text.hpp>
#include <tenter/shell/analysis.hpp>

#include "core/calls.hpp"
#include "sandbox/confinement.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds max_timeout = std::chrono::hours{1};
constexpr std::size_t max_kept_output = 30'000;
constexpr std::size_t max_total_output = std::size_t{256} << 20U;

std::string headline(const ProcessResult& result, Duration timeout) {
  switch (result.ending) {
    case ProcessResult::Ending::exited:
      return fmt::format("Exit code {}", result.code);
    case ProcessResult::Ending::timed_out:
      return fmt::format(
          "The command timed out after {} and was killed. If it needs longer, raise timeout_ms.",
          duration_text(timeout));
    case ProcessResult::Ending::stopped_by_sink:
      return "The command was killed after 256 MiB of output.";
    default:
      return fmt::format("The command was {}.", describe(result));
  }
}

Task<ToolResult> run_command(const Invocation& call, const Workspace& workspace,
                             const StandardToolOptions& options) {
  const std::string_view command = call.string_arg("command");
  if (command.size() >= shell::max_command_bytes) {
    co_return ToolResult::error(
        "The command is longer than 128 KiB. Write it to a file and run that.");
  }
  Duration timeout = options.command_timeout;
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
  const ProcessResult result = co_await run_confined(options.sandbox, call, std::move(process));

  ToolResult answer{output.text("To see more, send the output to a file and search or read that."),
                    !result.succeeded()};
  answer.details.timed_out = result.ending == ProcessResult::Ending::timed_out;
  answer.details.truncated = output.total() > max_kept_output;
  if (result.ending == ProcessResult::Ending::exited) answer.details.exit_code = result.code;
  add_note(answer, sandbox_advice(options.sandbox, call, answer.text, answer.is_error));
  if (answer.is_error) {
    answer.text.insert(0, headline(result, timeout) + (answer.text.empty() ? "" : "\n"));
  } else if (answer.text.empty()) {
    add_note(answer, no_output_note);
  }
  co_return answer;
}

}  // namespace

Tool run_command_tool(const Workspace& workspace, const StandardToolOptions& options) {
  return {"run_command",
          fmt::format("Run a bash command in the workspace and get its output, with stderr. It has "
                      "no stdin and {} by default. Each call is a new shell, and background "
                      "processes end with it.",
                      duration_text(options.command_timeout)),
          arguments_schema(R"({
            "command": {"type": "string", "minLength": 1},
            "timeout_ms": {"type": "integer", "minimum": 1, "description": "At most an hour"}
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
                              .strict = sandboxed && is_strict(sandbox)};
          }}};
}

}  // namespace tenter
