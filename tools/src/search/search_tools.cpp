#include "search/search_tools.hpp"

#include <optional>
#include <set>

#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/tools/glob.hpp>

#include "core/calls.hpp"
#include "core/login_files.hpp"
#include "paths/resolve.hpp"
#include "sandbox/confinement.hpp"
#include "search/ripgrep.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_matches = 200;
constexpr std::size_t max_listed_files = 1000;

/// Applies the model's glob. ripgrep's own `--glob` would override `.gitignore`.
class FileFilter {
 public:
  FileFilter(std::string_view pattern, const ResolvedPath& start)
      : start_{start.relative().string() + '/'} {
    if (const std::string root = start.root.string() + '/'; pattern.starts_with(root)) {
      pattern.remove_prefix(root.size() - 1);
    }
    if (!pattern.empty()) glob_.emplace(pattern);
  }

  /// Models write globs relative to the workspace as often as relative to `path`.
  [[nodiscard]] bool accepts(std::string_view file) const {
    if (!glob_) return true;
    const bool matches = glob_->matches(file) ||
                         (file.starts_with(start_) && glob_->matches(file.substr(start_.size())));
    return matches != glob_->negated();
  }

 private:
  std::string start_;
  std::optional<Glob> glob_;
};

/// Keeps out the files that guards have hidden, and says why.
class HiddenFileFilter {
 public:
  HiddenFileFilter(const Invocation& call, bool shows_content)
      : root_{call.effects().reads.front().root},
        rules_{hidden_files_of(call)},
        shows_content_{shows_content} {}

  /// The files come in order, so each is judged once.
  bool hides(std::string_view file) {
    if (file.ends_with(login_file_extension)) return true;
    if (rules_.empty() || file == last_file_) return hides_last_;
    last_file_ = file;
    const auto rule = std::ranges::find_if(rules_, [&](const HiddenFiles& candidate) {
      return (shows_content_ || !candidate.content_only) && candidate.matches(root_ / file);
    });
    hides_last_ = rule != rules_.end();
    if (hides_last_) reasons_.insert(rule->reason);
    return hides_last_;
  }

  [[nodiscard]] ToolResult noted_in(ToolResult result) const {
    for (const std::string& reason : reasons_)
      add_note(result, fmt::format("[Some files are left out, because {}.]", reason));
    return result;
  }

 private:
  std::filesystem::path root_;
  std::span<const HiddenFiles> rules_;
  bool shows_content_;
  std::string last_file_;
  bool hides_last_ = false;
  std::set<std::string> reasons_;
};

/// Lines for the model, up to a limit.
class Listing {
 public:
  explicit Listing(std::size_t limit) : limit_{limit} {}

  bool add(std::string_view line) {
    cut_ = count_ == limit_ || text_.size() + line.size() > max_shown_bytes;
    if (cut_) return false;
    text_ += line;
    text_ += '\n';
    ++count_;
    return true;
  }

  ToolResult finish(std::string_view noun, const std::string& complaint) && {
    if (count_ == 0) {
      return complaint.empty() ? only_note(fmt::format("No {}.", noun))
                               : ToolResult::error(complaint);
    }
    ToolResult result{.text = to_utf8(std::move(text_)), .details = {.truncated = cut_}};
    std::string note;
    if (cut_) {
      note =
          fmt::format("[Only the first {} {} are shown. For more, narrow the pattern or the path.]",
                      count_, noun);
    }
    if (!complaint.empty()) note += fmt::format("[Some files could not be read: {}]", complaint);
    add_note(result, note);
    return result;
  }

 private:
  std::size_t limit_;
  std::size_t count_ = 0;
  std::string text_;
  bool cut_ = false;
};

/// A command could swap a folder for a symlink while ripgrep walks it. That matters where the
/// sandbox hides other people's files, and is elsewhere not worth its time.
Task<std::string> run_for(const Invocation& call, const Sandbox& sandbox, RipgrepQuery query) {
  const ResolvedPath& start = call.effects().reads.front();
  if (start.temporary) {
    query.run = [&](ProcessOptions rg) {
      rg.directory = call.workspace();
      rg.command.back() = start.shown().lexically_normal();
      return run_confined(sandbox, call, std::move(rg));
    };
  } else if (start.root != call.workspace()) {
    // A home folder's `.gitignore` is not about a skill's folder.
    if (!call.effects().directory) query.arguments.emplace_back("--no-ignore-parent");
  } else if (is_strict(sandbox)) {
    query.run = [&](ProcessOptions rg) { return run_confined(sandbox, call, std::move(rg)); };
  }
  return run_ripgrep(start, std::move(query));
}

/// As the model can pass it to another tool.
std::string name_of(std::string_view file, const ResolvedPath& start) {
  return (is_opened_to_reading(start) ? "/" : "") + std::string{file};
}

Task<ToolResult> search(const Invocation& call, const Sandbox& sandbox) {
  const ResolvedPath& start = call.effects().reads.front();
  const FileFilter filter{call.string_arg("glob"), start};
  HiddenFileFilter hidden{call, true};
  Listing matches{max_matches};
  RipgrepQuery query{
      .arguments = {"--with-filename", "--no-heading", "--line-number", "--crlf",
                    "--max-columns=500", "--max-columns-preview",
                    flag_in(call.args(), "ignore_case") ? "--ignore-case" : "--case-sensitive",
                    "--regexp", std::string{call.string_arg("pattern")}},
      .separator = '\n',
      .on_record = [&](std::string_view record) {
        if (record.ends_with('\r')) record.remove_suffix(1);
        const std::string_view file = take_field(record, {"\0", 1});
        // A notice about a binary file has no NUL, and so is all "file".
        return !filter.accepts(file) || hidden.hides(file) ||
               matches.add(
                   fmt::format("{}{}{}", name_of(file, start), record.empty() ? "" : ":", record));
      }};
  const std::string complaint = co_await run_for(call, sandbox, std::move(query));
  co_return hidden.noted_in(std::move(matches).finish("matches", complaint));
}

Task<ToolResult> list_files(const Invocation& call, const Sandbox& sandbox) {
  const ResolvedPath& start = call.effects().reads.front();
  const FileFilter filter{call.string_arg("pattern"), start};
  HiddenFileFilter hidden{call, false};
  Listing files{max_listed_files};
  RipgrepQuery query{
      .arguments = {"--files"}, .separator = '\0', .on_record = [&](std::string_view file) {
        return !filter.accepts(file) || hidden.hides(file) || files.add(name_of(file, start));
      }};
  const std::string complaint = co_await run_for(call, sandbox, std::move(query));
  co_return hidden.noted_in(std::move(files).finish("files", complaint));
}

}  // namespace

Tool search_tool(const Workspace& workspace, const Sandbox& sandbox) {
  return {"search",
          "Search the contents of files with a regular expression (ripgrep's syntax). Gives "
          "path:line:text. Skips what .gitignore ignores.",
          arguments_schema(R"({
            "pattern": {"type": "string", "minLength": 1},
            "path": {"type": "string", "description": "File or folder; default: the workspace"},
            "glob": {"type": "string", "description": "Only these files, such as *.{js,ts}"},
            "ignore_case": {"type": "boolean"}
          })",
                           {"pattern"}),
          [sandbox](const Invocation& call) { return search(call, sandbox); },
          reads_path(workspace)};
}

Tool list_files_tool(const Workspace& workspace, const Sandbox& sandbox) {
  return {"list_files",
          "List the files under a folder, at any depth. Skips what .gitignore ignores.",
          arguments_schema(R"({
            "pattern": {"type": "string", "description": "Such as *.py or src/**/*.h"},
            "path": {"type": "string", "description": "Folder; default: the workspace"}
          })",
                           {}),
          [sandbox](const Invocation& call) { return list_files(call, sandbox); },
          reads_path(workspace)};
}

}  // namespace tenter
