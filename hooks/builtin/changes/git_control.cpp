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
/// The keys of git-config(1) and git-lfs-config(5) that name a program, or a file or an address
/// that would get or give credentials. Each is `section.name`, without its subsection.
constexpr std::string_view risky_keys =
    "*cmd|*command|*program|*helper|*pager*|*editor|*askpass|*tool|*.path|*hook*|*proxy*|*browser*|"
    "core.fsmonitor|core.worktree|diff.external|diff.textconv|merge.driver|interactive.difffilter|"
    "filter.*|include*|alias.*|credential.*|http.*|url.*|protocol.*|safe.*|ssh.*|imap.*|sendemail.*"
    "|"
    "man.*|instaweb.*|uploadpack.*|trace2.*|remote.uploadpack|remote.receivepack|remote.vcs|"
    "remote.pushurl|submodule.update|init.templatedir|commit.template|format.outputdirectory|"
    "fetch.bundleuri|lfs.*url|remote.lfs*url|lfs.*transfer*|lfs.clean|lfs.smudge|lfs.storage";
/// Exceptions among those.
constexpr std::string_view harmless_keys =
    "http.postbuffer|http.version|http.lowspeed*|protocol.version|color.*|advice.*";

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
  if (!std::ranges::all_of(
          key, [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '-'; }))
    return false;
  // As for a submodule. Elsewhere, git would check files out into any folder.
  if (key == "core.worktree") return is_new && value.starts_with("../");
  if (key == "submodule.update") return one_of(value, "checkout|rebase|merge|none");
  if (key.starts_with("alias.")) {
    return one_of(value.substr(0, value.find(' ')),
                  "add|branch|checkout|commit|diff|log|restore|show|status|switch") &&
           !one_of(value, "*--ext*|*--output*");
  }
  // `ext::` runs a program, and so can an address that passes for an option.
  if (one_of(key, "*.url|*remote|remote.pushdefault") &&
      (shell::holds_any(value, "\"\\") || one_of(value, "*::*|-*")))
    return false;
  return !one_of(key, risky_keys) || one_of(key, harmless_keys);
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
           return lacks(after, entry) && !one_of(entry.first.first, "remote.*|submodule.*") &&
                  !is_harmless(entry.first.first, entry.second, false);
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
