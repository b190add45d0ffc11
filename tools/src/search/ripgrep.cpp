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

constexpr Duration search_timeout = std::chrono::minutes{1};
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

}  // namespace

Task<std::string> run_ripgrep(const ResolvedPath& start, RipgrepQuery query) {
  co_await blocking([&] { require_searchable(start); });

  std::string record;
  const auto split_records = [&](std::string_view bytes) {
    for (auto end = bytes.find(query.separator); end != bytes.npos;
         end = bytes.find(query.separator)) {
      record += bytes.substr(0, end);
      bytes.remove_prefix(end + 1);
      if (!query.on_record(std::string_view{record}.substr(record.starts_with("./") ? 2 : 0)))
        return false;
      record.clear();
    }
    record += bytes;
    return true;
  };
  OutputCapture complaint{max_complaint_bytes};

  ProcessOptions options{.command = {"rg", "--no-config", "--no-require-git", "--hidden",
                                     "--glob=!.git", "--sort=path", "--null"},
                         .directory = start.root,
                         .environment = allow_listed_environment(),
                         .timeout = search_timeout,
                         .on_stdout = split_records,
                         .on_stderr = capture_into(complaint)};
  options.command.insert(options.command.end(), query.arguments.begin(), query.arguments.end());
  // The "./" keeps a name such as "-" from being read as an option or as stdin.
  options.command.push_back(start.real == start.root ? "./" : "./" + start.relative().string());
  const ProcessResult result = co_await query.run(std::move(options));

  using Ending = ProcessResult::Ending;
  if (result.ending == Ending::stopped_by_sink) co_return "";
  if (result.ending != Ending::exited) {
    throw std::runtime_error{
        fmt::format("The search ended early ({}). Narrow the path.", describe(result))};
  }
  co_return result.code > 1 ? std::string{trimmed(complaint.text())} : "";  // 1 means no match
}

}  // namespace tenter
