#include "interactive/mentions.hpp"

#include <algorithm>
#include <climits>
#include <optional>
#include <set>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/io/path.hpp>
#include <tenter/io/text.hpp>

#include "input/usage_error.hpp"
#include "settings/folders.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_mentions = 20;
/// A pasted log can hold any number of words that start with an `@`.
constexpr std::size_t max_examined_words = 1'000;
constexpr std::size_t max_examined_entries = 20'000;
constexpr std::string_view closing_punctuation = ".,;:!?)]}\"'`";

/// Of what the file tools would find under this name.
fs::file_status status_of(const std::string& path, const fs::path& workspace) {
  try {
    std::error_code missing;
    return status(resolve_path(workspace, path, false, Accents::any_form).real, missing);
  } catch (const std::invalid_argument&) {
    return {};
  }
}

std::optional<UserCall> call_for_path(const std::string& written, const fs::path& workspace) {
  static const RE2 with_lines{R"((.+?)(?:#L?|:)([1-9]\d{0,8})(?:-L?(\d{1,9})|:\d+)?)"};
  std::string path = unescaped(written);
  const fs::file_status found = status_of(path, workspace);
  if (is_directory(found)) return UserCall{"list_files", {{"path", path}}};
  if (exists(found)) return UserCall{"read_file", {{"path", path}}};

  int first = 0;
  std::string last;
  if (!RE2::FullMatch(unescaped(written), with_lines, &path, &first, &last) ||
      !is_regular_file(status_of(path, workspace)))
    return std::nullopt;
  const int count = last.empty() ? 1 : std::max(1, std::stoi(last) - first + 1);
  return UserCall{"read_file", {{"path", path}, {"offset", first}, {"limit", count}}};
}

/// A sentence may go on right after a name.
std::optional<UserCall> call_for_word(std::string word, const fs::path& workspace) {
  if (word.size() > 2 && word.starts_with('"') && word.ends_with('"'))
    return call_for_path(word.substr(1, word.size() - 2), workspace);
  for (; !word.empty(); word.pop_back()) {
    if (auto call = call_for_path(word, workspace)) return call;
    if (closing_punctuation.find(word.back()) == std::string_view::npos) break;
  }
  return std::nullopt;
}

}  // namespace

std::string unescaped(std::string_view written) {
  return with_home(boost::replace_all_copy(std::string{written}, "\\ ", " "));
}

std::vector<UserCall> calls_for_mentions(std::string_view prompt, const fs::path& workspace) {
  static const RE2 mention{
      R"re((?:^|[\s(\[`]|[^\x00-\x7f])@("[^"\n]+"|(?:\\ |[^\s，。；：！？、])+))re"};
  std::vector<UserCall> calls;
  std::set<std::string> seen;
  re2::StringPiece rest{prompt.data(), prompt.size()};
  std::string word;
  for (std::size_t i = 0; i < max_examined_words && RE2::FindAndConsume(&rest, mention, &word);
       ++i) {
    if (word.size() > PATH_MAX) continue;
    auto call = call_for_word(word, workspace);
    if (call && seen.insert(json::serialize(call->args)).second) calls.push_back(std::move(*call));
  }
  if (calls.size() <= max_mentions) return calls;
  throw UsageError{fmt::format(
      "the prompt mentions {} files, and the most is {}. Leave out the @, and the model reads "
      "those that it needs.",
      calls.size(), max_mentions)};
}

std::vector<std::string> paths_starting_with(std::string_view start, const fs::path& workspace) {
  const std::string folder{start.substr(0, start.rfind('/') + 1)};
  const std::string prefix = unescaped(start.substr(folder.size()));
  std::vector<std::string> paths;
  std::error_code error;
  fs::directory_iterator entry{workspace / unescaped(folder), error};
  for (std::size_t i = 0; i < max_examined_entries && entry != fs::directory_iterator{};
       ++i, entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(prefix) || (prefix.empty() && name.starts_with('.')) ||
        printable_line(to_utf8(name)) != name)
      continue;
    paths.push_back(folder + boost::replace_all_copy(name, " ", "\\ ") +
                    (entry->is_directory(error) ? "/" : ""));
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace tenter::app
