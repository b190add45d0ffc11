#include <optional>
#include <set>

#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "core/oversight.hpp"
#include "paths/glob.hpp"
#include "paths/resolve.hpp"
#include "sandbox/confinement.hpp"
#include "search/ripgrep.hpp"
#include "standard/builtin_tools.hpp"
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

/// Keeps out the files that guards have veiled, and says why.
class Concealment {
 public:
  Concealment(const Invocation& call, bool shows_content)
      : root_{call.effects().reads.front().root},
        veils_{veils_of(call)},
        shows_content_{shows_content} {}

  /// The files come in order, so each is judged once.
  bool hides(std::string_view file) {
    if (veils_.empty() || file == last_file_) return hides_last_;
    last_file_ = file;
    const auto veil = std::ranges::find_if(veils_, [&](const Veil& candidate) {
      return (shows_content_ || !candidate.content_only) && candidate.covers(root_ / file);
    });
    hides_last_ = veil != veils_.end();
    if (hides_last_) reasons_.insert(veil->reason);
    return hides_last_;
  }

  [[nodiscard]] ToolResult noted_in(ToolResult result) const {
    for (const std::string& reason : reasons_)
      append_line(result.text, fmt::format("[Some files are left out, because {}.]", reason));
    return result;
  }

 private:
  std::filesystem::path root_;
  std::span<const Veil> veils_;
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
      return complaint.empty() ? ToolResult::ok(fmt::format("No {}.", noun))
                               : ToolResult::error(complaint);
    }
    if (cut_) {
      text_ +=
          fmt::format("[Only the first {} {} are shown. For more, narrow the pattern or the path.]",
                      count_, noun);
    }
    if (!complaint.empty()) text_ += fmt::format("[Some files could not be read: {}]", complaint);
    return ToolResult::ok(to_utf8(std::move(text_)));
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
  if (start.root != root_of(call)) {
    // A skill's folder: no command can change it, and a home folder's `.gitignore` is not about it.
    query.arguments.emplace_back("--no-ignore-parent");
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
  Concealment concealment{call, true};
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
        return !filter.accepts(file) || concealment.hides(file) ||
               matches.add(
                   fmt::format("{}{}{}", name_of(file, start), record.empty() ? "" : ":", record));
      }};
  const std::string complaint = co_await run_for(call, sandbox, std::move(query));
  co_return concealment.noted_in(std::move(matches).finish("matches", complaint));
}

Task<ToolResult> list_files(const Invocation& call, const Sandbox& sandbox) {
  const ResolvedPath& start = call.effects().reads.front();
  const FileFilter filter{call.string_arg("pattern"), start};
  Concealment concealment{call, false};
  Listing files{max_listed_files};
  RipgrepQuery query{
      .arguments = {"--files"}, .separator = '\0', .on_record = [&](std::string_view file) {
        return !filter.accepts(file) || concealment.hides(file) || files.add(name_of(file, start));
      }};
  const std::string complaint = co_await run_for(call, sandbox, std::move(query));
  co_return concealment.noted_in(std::move(files).finish("files", complaint));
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
