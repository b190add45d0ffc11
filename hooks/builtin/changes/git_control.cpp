#include "changes/git_control.hpp"

#include <algorithm>
#include <map>

#include <boost/algorithm/string/case_conv.hpp>

#include <tenter/io/strings.hpp>
#include <tenter/shell/paths.hpp>

namespace tenter {
namespace {

using shell::one_of;
/// From `section.name` and the line of its section, to the values.
using Config = std::multimap<std::pair<std::string, std::string>, std::string>;

constexpr std::size_t max_config_bytes = std::size_t{1} << 20U;
/// What git notes in the course of its work.
constexpr std::string_view harmless_keys =
    "core.repositoryformatversion|core.filemode|core.bare|core.logallrefupdates|core.ignorecase|"
    "core.symlinks|core.precomposeunicode|core.autocrlf|core.eol|core.sparsecheckout*|"
    "extensions.objectformat|extensions.worktreeconfig|index.sparse|user.name|user.email|"
    "branch.merge|branch.rebase|branch.description|remote.fetch|remote.tagopt|submodule.active|"
    "pull.rebase|pull.ff|push.default|init.defaultbranch|advice.*|color.*|gc.auto|"
    "commit.gpgsign|tag.gpgsign|lfs.repositoryformatversion";

/// A line that is not plainly a key or a section counts as a key of no known name.
Config parsed(std::string_view text) {
  Config config;
  std::string section;
  std::string_view header;
  for (const std::string_view raw : lines_of(text)) {
    const std::string_view line = trimmed(raw);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    if (line.starts_with('[') && line.find(']') == line.size() - 1) {
      header = line;
      section = line.substr(1, line.find_first_of(" \t.\"]") - 1);
      continue;
    }
    std::string_view value = line;
    std::string key = section + '.' + std::string{trimmed(take_field(value, "="))};
    if (line.ends_with('\\') || line.starts_with('[')) key = line;
    config.emplace(std::pair{boost::algorithm::to_lower_copy(key), header}, trimmed(value));
  }
  return config;
}

bool is_harmless(const std::string& key, const std::string& value, bool is_new) {
  if (one_of(key, harmless_keys)) return true;
  // As for a submodule. Elsewhere, git would check files out into any folder.
  if (key == "core.worktree") return is_new && value.starts_with("../");
  // `ext::` runs a program, and another address for a known remote would get its credentials.
  const bool is_plain = !shell::holds(value, "::") && !shell::holds_any(value, "\"\\");
  return is_plain &&
         (key == "branch.remote" || (is_new && one_of(key, "remote.url|submodule.url")));
}

bool gains_risky_key(const Change& change) {
  const Change::Version& now = change.after();
  if (now.file.empty() || now.size > max_config_bytes) return true;
  const Config before = parsed(change.before().read(max_config_bytes));
  const Config after = parsed(now.read());
  const auto lacks = [](const Config& config, const Config::value_type& entry) {
    const auto [first, last] = config.equal_range(entry.first);
    return std::find(first, last, entry) == last;
  };
  return std::ranges::any_of(after,
                             [&](const auto& entry) {
                               return lacks(before, entry) &&
                                      !is_harmless(entry.first.first, entry.second,
                                                   !before.contains(entry.first));
                             }) ||
         // Without its `core.hooksPath`, say, git would run other hooks.
         std::ranges::any_of(before, [&](const auto& entry) {
           return lacks(after, entry) &&
                  !one_of(entry.first.first, "branch.*|remote.*|submodule.*") &&
                  !one_of(entry.first.first, harmless_keys);
         });
}

/// Its last two parts.
std::string_view tail_of(std::string_view path) {
  const auto slash = path.rfind('/');
  return slash == std::string_view::npos ? path : path.substr(path.rfind('/', slash - 1) + 1);
}

}  // namespace

bool changes_what_git_runs(const Change& change, std::string_view rest) {
  if (!change.after().exists()) return false;
  if (rest == "commondir") return trimmed(change.after().read(4096)) != "../..";
  if (one_of(rest, "config|config.worktree")) return gains_risky_key(change);
  return one_of(rest, "hooks|hooks/*") && !rest.ends_with(".sample");
}

bool has_moved_with_folder(const Change& change, std::span<const Change> all) {
  return std::ranges::any_of(all, [&](const Change& other) {
    return other.loses_folder() && tail_of(other.path()) == tail_of(change.path()) &&
           other.before().has_bytes_of(change.after());
  });
}

}  // namespace tenter
