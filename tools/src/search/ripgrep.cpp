#include "search/ripgrep.hpp"

#include <stdexcept>

#include <fmt/format.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/environment.hpp>
#include <tenter/io/output_capture.hpp>
#include <tenter/io/process.hpp>
#include <tenter/io/strings.hpp>

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_complaint_bytes = 2'000;

void require_searchable(const ResolvedPath& start) {
  if (!find_program("rg")) {
    throw std::runtime_error{"ripgrep is not installed. Use run_command with grep or find."};
  }
  const auto status = fs::status(start.real);
  if (!fs::is_directory(status) && !fs::is_regular_file(status)) {
    throw std::runtime_error{
        fmt::format("{} is no file or folder. Leave the path out to look everywhere.",
                    start.relative().string())};
  }
}

/// ripgrep ends some complaints by recommending a flag, which the model has no way to pass.
std::string without_flags(std::string_view complaint) {
  const auto advice = complaint.find("\nConsider enabling");
  std::string text{trimmed(complaint.substr(0, advice))};
  if (advice == std::string_view::npos) return text;
  if (complaint.find("multiline", advice) != std::string_view::npos) {
    return "A pattern cannot hold a line break, since each line is matched by itself. Search for "
           "one of the lines, and set context to see its neighbours.";
  }
  return text + "\nWrite the pattern without that.";
}

}  // namespace

Task<RipgrepResult> run_ripgrep(const ResolvedPath& start, RipgrepQuery query) {
  co_await blocking([&] { require_searchable(start); });

  OutputCapture complaint{max_complaint_bytes};

  ProcessOptions options{.command = {"rg", "--no-config", "--no-require-git", "--hidden",
                                     "--glob=!.git", "--sort=path", "--null"},
                         .directory = start.root,
                         .environment = allow_listed_environment(),
                         .timeout = query.timeout,
                         .on_stdout = std::move(query.on_output),
                         .on_stderr = capture_into(complaint)};
  options.command.insert(options.command.end(), query.arguments.begin(), query.arguments.end());
  // The "./" keeps a name such as "-" from being read as an option or as stdin.
  options.command.push_back(start.real == start.root ? "./" : "./" + start.relative().string());
  const ProcessResult result = co_await query.run(std::move(options));

  using Ending = ProcessResult::Ending;
  if (result.ending == Ending::stopped_by_sink) co_return RipgrepResult{};
  if (result.ending == Ending::timed_out) co_return RipgrepResult{.timed_out = true};
  if (result.ending != Ending::exited) {
    throw std::runtime_error{
        fmt::format("The search ended early ({}). Narrow the path.", describe(result))};
  }
  // 1 means no match.
  co_return RipgrepResult{result.code > 1 ? without_flags(complaint.text()) : ""};
}

}  // namespace tenter
