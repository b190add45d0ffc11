#include <unistd.h>

#include <algorithm>
#include <optional>
#include <stdexcept>

#include <fmt/format.h>

#include <tenter/hooks/builtin/auto_format.hpp>
#include <tenter/io/blocking.hpp>
#include <tenter/io/cancellation.hpp>
#include <tenter/io/environment.hpp>
#include <tenter/io/log.hpp>
#include <tenter/io/output_capture.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/tools/files.hpp>
#include <tenter/tools/glob.hpp>
#include <tenter/tools/sandbox.hpp>

#include "format/project_rules.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_quoted_output = 1'000;
constexpr std::size_t max_total_output = std::size_t{128} << 20U;
/// The hook's own deadline comes later than the formatter's, to leave time for putting a file back.
constexpr Duration cleanup_time = std::chrono::seconds{10};

struct Rule {
  Glob glob;
  Formatter formatter;
};

struct Job {
  std::vector<std::string> command;
  std::string name;
  std::unique_ptr<WriteWatch> watch;
  std::string as_written;
};

std::optional<fs::path> locate(const std::string& program, const ResolvedPath& file) {
  if (program.find('/') != std::string::npos) {
    const fs::path path = file.root / program;
    return ::access(path.c_str(), X_OK) == 0 ? std::optional{path} : std::nullopt;
  }
  for (fs::path folder = file.real; folder != file.root && folder.has_relative_path();) {
    folder = folder.parent_path();
    fs::path local = folder / "node_modules/.bin" / program;
    if (::access(local.c_str(), X_OK) == 0) return local;
  }
  return find_program(program);
}

/// Blocks.
void add_edition(std::vector<std::string>& rustfmt, const ResolvedPath& file) {
  const auto names_one = [](const std::string& word) { return word.starts_with("--edition"); };
  if (std::ranges::any_of(rustfmt, names_one)) return;
  if (const std::string edition = rust_edition_of(file); !edition.empty())
    rustfmt.insert(rustfmt.end(), {"--edition", edition});
}

/// Blocks.
std::optional<Job> plan(const std::vector<Rule>& rules, const ResolvedPath& file) {
  if (!file.inside_workspace()) return std::nullopt;
  for (const auto& [glob, formatter] : rules) {
    const fs::path& folder = formatter.folder.empty() ? file.root : formatter.folder;
    if (!glob.matches(file.real, folder)) continue;
    const std::string& name = formatter.command.front();
    const auto program = locate(name, {folder, file.real});
    if (!program && formatter.optional) continue;
    if (!program) {
      throw std::runtime_error{
          fmt::format("the formatter {} is not installed; install it, or "
                      "remove its entry",
                      name)};
    }
    Job job{formatter.command, fs::path{name}.filename(), std::make_unique<WriteWatch>(file),
            read_whole_file(file)};
    if (job.name == "prettier" && is_ignored_by_prettier(file)) return std::nullopt;
    if (job.name == "rustfmt") add_edition(job.command, file);
    job.command.front() = *program;
    job.command.push_back(file.real);
    // The sandbox makes the folder that a process starts in writable, so that stays the workspace.
    if (folder != file.root)
      job.command.insert(job.command.begin(), {"/bin/sh", "-c", R"(cd "$0" && exec "$@")", folder});
    return job;
  }
  return std::nullopt;
}

/// Blocks.
std::optional<std::string> content_of(const ResolvedPath& file) {
  try {
    return read_whole_file(file);
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

/// Prettier, for one, reads any file as UTF-8, and writes U+FFFD for the bytes that are not.
bool has_lost_bytes(const std::string& as_written, std::string_view formatted) {
  return formatted.find("\uFFFD") != std::string_view::npos && to_utf8(as_written) != as_written;
}

/// Blocks. What another session wrote meanwhile is newer than our copy, and stays.
void put_back(const ResolvedPath& file, const Job& job) {
  const auto lock = lock_for_editing(file);
  if (!job.watch->saw_write()) write_atomically(file, job.as_written);
}

/// Gives a note for the model, or nothing.
Task<std::string> format_file(const Invocation& call, const ResolvedPath& file, Job job,
                              const FormatOptions& options) {
  OutputCapture output{max_quoted_output};
  ProcessOptions process{.command = std::move(job.command),
                         .directory = file.root,
                         .environment = environment_for(call),
                         .timeout = options.timeout,
                         .on_stdout = capture_into(output, max_total_output)};
  std::string failure;
  try {
    const ProcessResult result = co_await run_confined(options.sandbox, call, std::move(process));
    if (!result.succeeded()) failure = describe(result);
  } catch (const std::exception& error) {
    failure = to_utf8(error.what());
  }

  bool changed = false;
  co_await blocking([&] {
    const auto content = content_of(file);
    changed = content != job.as_written;
    if (changed && failure.empty() && content && has_lost_bytes(job.as_written, *content))
      failure = "it does not know the file's encoding";
  });
  const std::string name = file.relative();
  if (failure.empty()) {
    if (!changed) co_return "";
    co_return fmt::format("[Formatted {} with {}. Read it again before you patch it.]", name,
                          job.name);
  }
  if (changed) co_await blocking([&] { put_back(file, job); });
  write_log(LogLevel::warning,
            fmt::format("hook auto_format left {} as written: {} failed ({})", printable_line(name),
                        printable_line(job.name), printable_line(failure)));
  const std::string said{trimmed(output.text())};
  std::string note = fmt::format("[{} failed ({}), so {} stays as written.{}{}]", job.name, failure,
                                 name, said.empty() ? "" : " It said: ", said);
  append_line(note, sandbox_advice(options.sandbox, call, said, true));
  co_return note;
}

}  // namespace

std::vector<Formatter> default_formatters() {
  return {
      {"*.{js,jsx,mjs,cjs,ts,tsx,mts,cts,json,css,scss,less,html,vue,md,yaml,yml}",
       {"prettier", "--write"},
       true},
      {"*.{c,h,cc,hh,cpp,hpp,cxx,hxx}", {"clang-format", "-i"}, true},
      // Otherwise ruff takes a file that it is given for an exception to the project's excludes.
      {"*.{py,pyi}", {"ruff", "format", "--no-cache", "--force-exclude"}, true},
      {"*.go", {"gofmt", "-w"}, true},
      // Otherwise rustfmt also formats the file's submodules.
      {"*.rs", {"rustfmt", "--config", "skip_children=true"}, true},
  };
}

Hook auto_format_hook(const std::vector<Formatter>& formatters, const FormatOptions& options) {
  std::vector<Rule> rules;
  for (const Formatter& formatter : formatters) {
    const Glob glob{formatter.glob};
    if (glob.negated() || formatter.command.empty() || formatter.command.front().empty()) {
      throw std::invalid_argument{fmt::format(
          R"(the formatter for "{}" needs a glob with no leading "!" and a program to run)",
          formatter.glob)};
    }
    rules.push_back({Glob{formatter.glob, Glob::Brackets::also_literal}, formatter});
  }
  return after_tool(
      "auto_format",
      [rules = std::move(rules), options](const AfterToolContext& call) -> Task<Amendment> {
        if (call.outcome() != Outcome::ok) co_return Amendment::keep();
        std::string notes;
        for (const ResolvedPath& file : call.effects().writes) {
          if (file.temporary) continue;
          auto job = co_await blocking([&] { return plan(rules, file); });
          if (!job) continue;
          const std::string note =
              co_await shielded(format_file(call, file, std::move(*job), options));
          notes += (notes.empty() || note.empty() ? "" : "\n") + note;
        }
        co_return notes.empty() ? Amendment::keep() : Amendment::append(std::move(notes));
      },
      {.timeout = std::min(options.timeout, Duration::max() - cleanup_time) + cleanup_time});
}

}  // namespace tenter
