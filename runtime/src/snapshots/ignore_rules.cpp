#include "snapshots/ignore_rules.hpp"

#include <algorithm>
#include <map>

#include <tenter/tools/glob.hpp>

#include "async/blocking.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

constexpr std::string_view rules_name = ".gitignore";

/// By folder, with its slash; so a folder precedes those in it.
using Rules = std::map<std::string_view, std::vector<Glob>>;

bool holds_rules(const std::string& path) {
  return std::filesystem::path{path}.filename() == rules_name;
}

std::vector<Glob> parse_rules(std::string_view text) {
  std::vector<Glob> globs;
  for (text = without_bom(text); !text.empty();) {
    const std::string_view line = trimmed(take_field(text, "\n"));
    try {
      if (!line.empty() && !line.starts_with('#')) globs.emplace_back(line);
    } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): git skips it too
    }
  }
  return globs;
}

bool ignores(const Rules& rules, std::string_view path) {
  bool ignored = false;
  for (const auto& [folder, globs] : rules) {
    if (!path.starts_with(folder)) continue;
    for (const Glob& glob : globs) {
      if (glob.matches(path.substr(folder.size()))) ignored = !glob.negated();
    }
  }
  return ignored;
}

}  // namespace

Task<> spare_formerly_ignored(const Git& git, const Manifest& before,
                              std::vector<FileChange>& changes) {
  if (std::ranges::none_of(changes, holds_rules, &FileChange::path)) co_return;
  std::vector<std::string_view> folders;
  std::vector<std::string> ids;
  for (const Manifest::Entry& entry : before.entries) {
    if (!entry.state.has_object() || !holds_rules(entry.path)) continue;
    folders.emplace_back(entry.path.data(), entry.path.size() - rules_name.size());
    ids.push_back(entry.state.content);
  }
  if (ids.empty()) co_return;
  const std::vector<std::string> texts = co_await git.load(ids);
  co_await blocking([&] {
    Rules rules;
    for (std::size_t i = 0; i < texts.size(); ++i) rules[folders[i]] = parse_rules(texts[i]);
    for (FileChange& change : changes) {
      const bool was_seen =
          std::ranges::binary_search(before.entries, change.path, {}, &Manifest::Entry::path);
      if (!was_seen && !change.after.is_folder() && ignores(rules, change.path))
        change.before = FileState::uncovered();
    }
  });
}

}  // namespace tenter
