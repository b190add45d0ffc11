#include "search/search_tools.hpp"

#include <limits>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "paths/resolve.hpp"
#include "sandbox/confinement.hpp"
#include "search/file_filters.hpp"
#include "search/file_tree.hpp"
#include "search/ripgrep.hpp"
#include "search/ripgrep_output.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_matches = 200;
constexpr std::int64_t max_context_lines = 100;
/// A search that found nothing is tried again for files in another encoding.
constexpr Duration other_encodings_timeout = std::chrono::seconds{2};
/// Ignored folders can be huge, and they are looked into only to word a note.
constexpr Duration ignored_files_timeout = std::chrono::seconds{2};

/// The lines that a search shows, up to a limit.
class MatchList {
 public:
  explicit MatchList(bool has_context) : has_context_{has_context} {}

  /// In the form that grep has.
  bool add(const std::string& name, const FoundLine& found) {
    const bool follows = name == last_name_ && found.number == last_number_ + 1;
    std::string line = has_context_ && !text_.empty() && !follows ? "--\n" : "";
    line += found.number == 0 ? fmt::format("{}: {}\n", name, found.text)
                              : fmt::format("{0}{1}{2}{1}{3}\n", name, found.is_context ? '-' : ':',
                                            found.number, found.text);
    cut_ = (count_ == max_matches && !found.is_context) ||
           text_.size() + line.size() > max_shown_bytes;
    if (cut_) return false;
    text_ += line;
    if (!found.is_context) ++count_;
    last_name_ = name;
    last_number_ = found.number;
    return true;
  }

  [[nodiscard]] bool empty() const { return text_.empty(); }

  ToolResult finish() && {
    ToolResult result{.text = to_utf8(std::move(text_)), .details = {.truncated = cut_}};
    if (cut_) {
      add_note(result, fmt::format("[Only the first {} matches are shown. For more, narrow the "
                                   "pattern or the path{}.]",
                                   count_, has_context_ ? ", or ask for less context" : ""));
    }
    return result;
  }

 private:
  bool has_context_;
  std::size_t count_ = 0;
  std::string text_;
  std::string last_name_;
  std::size_t last_number_ = 0;
  bool cut_ = false;
};

/// A command could swap a folder for a symlink while ripgrep walks it. That matters where the
/// sandbox hides other people's files, and is elsewhere not worth its time.
Task<RipgrepResult> run_for(const Invocation& call, const Sandbox& sandbox, RipgrepQuery query) {
  const ResolvedPath& start = call.effects().reads.front();
  if (flag_in(call.args(), "include_ignored")) query.arguments.emplace_back("--no-ignore");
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

/// What follows a line break in a name would pass for another file.
std::string on_one_line(std::string_view file) {
  return boost::replace_all_copy(std::string{file}, "\n", "\\n");
}

/// As the model can pass it to another tool.
std::string name_of(std::string_view file, const ResolvedPath& start) {
  return (is_opened_to_reading(start) ? "/" : "") + on_one_line(file);
}

/// One call of `search` or `list_files`, in what the two share.
struct Lookup {
  const Invocation& call;
  const Sandbox& sandbox;
  std::string_view noun;
  FileFilter filter;
  HiddenFileFilter hidden;
  /// These have ripgrep print the names of the files that the call wants.
  std::vector<std::string> naming_arguments;

  bool wants(std::string_view file) { return filter.accepts(file) && !hidden.hides(file); }

  [[nodiscard]] ToolResult with_notes(ToolResult result, const RipgrepResult& ending) const {
    if (ending.timed_out) {
      result.details.truncated = true;
      add_note(result, "[There may be more, as the time ran out. Narrow the path.]");
    }
    if (!ending.complaint.empty())
      add_note(result, fmt::format("[Some files could not be read: {}]", ending.complaint));
    return hidden.noted_in(std::move(result));
  }

  Task<ToolResult> explain_nothing(RipgrepResult ending) {
    if (ending.timed_out) co_return ToolResult::error("The time ran out. Narrow the path.");
    if (!ending.complaint.empty()) co_return ToolResult::error(std::move(ending.complaint));
    ToolResult result = hidden.noted_in(only_note(fmt::format("No {}.", noun)));
    std::string note;
    if (!flag_in(call.args(), "include_ignored")) note = co_await note_on_ignored_files();
    if (const std::string problem = filter.syntax_problem(); note.empty() && !problem.empty())
      co_return ToolResult::error(fmt::format("No {}, and {}.", noun, problem));
    add_note(result, note);
    co_return result;
  }

  Task<std::string> note_on_ignored_files() {
    bool found = false;
    const auto on_file = [&](std::string_view file) {
      found = wants(file);
      return !found;
    };
    RipgrepQuery query{naming_arguments, read_file_names(on_file), ignored_files_timeout};
    query.arguments.emplace_back("--no-ignore");
    const RipgrepResult ending = co_await run_for(call, sandbox, std::move(query));
    if (found)
      co_return "[Ignored files do match, and were left out. Set include_ignored for them.]";
    co_return ending.timed_out ? "[Ignored files were left out. Set include_ignored for them.]"
                               : "";
  }
};

/// Whether the pattern has `.` or `[^`, which ripgrep lets match only what is UTF-8.
bool has_wildcard(std::string_view pattern) {
  for (std::size_t at = 0; at < pattern.size(); at += pattern[at] == '\\' ? 2 : 1) {
    if (pattern[at] == '.' || pattern.substr(at).starts_with("[^")) return true;
  }
  return false;
}

/// Adds the lines that are not UTF-8, and match if each byte counts as a character.
Task<> search_bytes(Lookup& lookup, std::vector<std::string> pattern, MatchList& matches) {
  const ResolvedPath& start = lookup.call.effects().reads.front();
  const auto on_line = [&](const FoundLine& line) {
    return to_utf8(line.text) == line.text || !lookup.wants(line.file) ||
           matches.add(name_of(line.file, start), line);
  };
  RipgrepQuery query{found_line_arguments(), read_found_lines(on_line), other_encodings_timeout};
  query.arguments.emplace_back("--no-unicode");
  query.arguments.insert(query.arguments.end(), pattern.begin(), pattern.end());
  co_await run_for(lookup.call, lookup.sandbox, std::move(query));
}

Task<ToolResult> search(const Invocation& call, const Sandbox& sandbox) {
  const ResolvedPath& start = call.effects().reads.front();
  const std::vector<std::string> pattern{
      "--crlf", flag_in(call.args(), "ignore_case") ? "--ignore-case" : "--case-sensitive",
      "--regexp", std::string{call.string_arg("pattern")}};
  Lookup lookup{call, sandbox, "matches", {call.string_arg("glob"), start}, {call, true}, pattern};
  lookup.naming_arguments.emplace_back("--files-with-matches");

  const std::int64_t context =
      std::min(integer_in(call.args(), "context").value_or(0), max_context_lines);
  MatchList matches{context > 0};
  RipgrepQuery query{found_line_arguments(), read_found_lines([&](const FoundLine& line) {
                       return !lookup.wants(line.file) ||
                              matches.add(name_of(line.file, start), line);
                     })};
  query.arguments.push_back(fmt::format("--context={}", context));
  query.arguments.insert(query.arguments.end(), pattern.begin(), pattern.end());
  const RipgrepResult ending = co_await run_for(call, sandbox, std::move(query));
  const bool is_complete = !ending.timed_out && ending.complaint.empty();
  if (matches.empty() && is_complete && has_wildcard(call.string_arg("pattern")))
    co_await search_bytes(lookup, pattern, matches);
  if (matches.empty()) co_return co_await lookup.explain_nothing(ending);
  co_return lookup.with_notes(std::move(matches).finish(), ending);
}

ToolResult listing_of(const FileTree& tree) {
  FileTree::View view = tree.view();
  ToolResult result{.text = to_utf8(std::move(view.text)),
                    .details = {.truncated = view.is_overview || view.is_cut}};
  if (result.details.truncated) {
    add_note(result, fmt::format("[There are {} files, so {}. For more, narrow the pattern or the "
                                 "path.]",
                                 tree.file_count(),
                                 view.is_cut ? "only the first entries are shown"
                                             : "some folders are only counted"));
  }
  return result;
}

Task<ToolResult> list_files(const Invocation& call, const Sandbox& sandbox) {
  const ResolvedPath& start = call.effects().reads.front();
  Lookup lookup{call, sandbox, "files", {call.string_arg("pattern"), start}, {call, false}};
  lookup.naming_arguments.emplace_back("--files");

  const std::filesystem::path from = start.temporary ? start.shown() : start.relative();
  const std::string folder = from == "." ? "" : (from / "").lexically_normal().string();
  const auto depth = integer_in(call.args(), "depth").value_or(std::numeric_limits<int>::max());
  FileTree tree{name_of(folder, start), static_cast<std::size_t>(depth)};
  bool is_one_file = false;
  RipgrepQuery query{lookup.naming_arguments, read_file_names([&](std::string_view file) {
                       if (!lookup.wants(file)) return true;
                       is_one_file = !file.starts_with(folder);
                       return is_one_file || tree.add(on_one_line(file.substr(folder.size())));
                     })};
  const RipgrepResult ending = co_await run_for(call, sandbox, std::move(query));
  if (is_one_file) co_return ToolResult::ok(to_utf8(name_of(from.native(), start)) + '\n');
  if (tree.file_count() == 0) co_return co_await lookup.explain_nothing(ending);
  co_return lookup.with_notes(listing_of(tree), ending);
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
            "ignore_case": {"type": "boolean"},
            "context": {"type": "integer", "minimum": 0, "description": "Lines around each match"},
            "include_ignored": {"type": "boolean"}
          })",
                           {"pattern"}),
          [sandbox](const Invocation& call) { return search(call, sandbox); },
          reads_path(workspace)};
}

Tool list_files_tool(const Workspace& workspace, const Sandbox& sandbox) {
  return {"list_files", "List the files under a folder. Skips what .gitignore ignores.",
          arguments_schema(R"({
            "pattern": {"type": "string", "description": "Such as *.py or src/**/*.h"},
            "path": {"type": "string", "description": "Folder; default: the workspace"},
            "depth": {"type": "integer", "minimum": 1, "description": "Levels; default: all"},
            "include_ignored": {"type": "boolean"}
          })",
                           {}),
          [sandbox](const Invocation& call) { return list_files(call, sandbox); },
          reads_path(workspace)};
}

}  // namespace tenter
