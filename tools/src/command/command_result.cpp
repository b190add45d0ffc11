#include "command/command_result.hpp"

#include <fmt/format.h>

#include <tenter/io/time_text.hpp>
#include <tenter/tools/redaction.hpp>

#include "command/background_commands.hpp"
#include "core/tool_parts.hpp"

namespace tenter {

ToolResult result_of_command(const Sandbox& sandbox, const Invocation& call,
                             const OutputCapture& output, CommandReport& report,
                             const std::optional<ProcessResult>& ending) {
  using Ending = ProcessResult::Ending;
  const std::string text =
      output.text("To see more, send the output to a file and search or read that.");
  ToolResult result{with_markers_for(worth_redacting(report.secrets), text),
                    ending && !ending->succeeded()};
  result.details.timed_out = ending && ending->ending == Ending::timed_out;
  const bool was_cancelled = ending && ending->ending == Ending::cancelled;
  result.details.truncated = output.total() > (was_cancelled ? 0 : max_kept_output);
  if (ending && ending->ending == Ending::exited) result.details.exit_code = ending->code;
  add_note(result, std::exchange(report.notes, {}));
  add_note(result, sandbox_advice(sandbox, call, result.text, result.is_error));
  return result;
}

std::string headline(const ProcessResult& ending, Duration timeout) {
  switch (ending.ending) {
    case ProcessResult::Ending::exited:
      return fmt::format("Exit code {}", ending.code);
    case ProcessResult::Ending::timed_out:
      return fmt::format(
          "The command timed out after {} and was killed. If it needs longer, raise timeout_ms.",
          duration_text(timeout));
    case ProcessResult::Ending::stopped_by_sink:
      return "The command was killed after 256 MiB of output.";
    case ProcessResult::Ending::cancelled:
      return "The command was cancelled while it ran, and may have done part of its work.";
    default:
      return fmt::format("The command was {}.", describe(ending));
  }
}

}  // namespace tenter
