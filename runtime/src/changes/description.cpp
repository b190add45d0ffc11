#include "changes/description.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/text.hpp>

#include "files/proposed_diff.hpp"
#include "snapshots/git_paths.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_named_files = 40;
constexpr std::size_t max_named_folders = 20;
constexpr std::size_t max_compared_bytes = std::size_t{1} << 20U;
constexpr std::size_t max_file_patch_bytes = 16'384;
constexpr std::size_t max_patch_bytes = std::size_t{128} << 10U;

bool is_bulk(const Change& change) {
  return !change.generated_folder().empty() || is_git_bookkeeping(change.path());
}

/// Counts the changes that are not named.
class FolderCounts {
 public:
  void add(const Change& change) {
    const std::string& path = change.path();
    std::string_view folder = change.generated_folder();
    if (const auto git = split_git_path(path); git && folder.empty()) folder = git->folder;
    if (folder.empty()) folder = std::string_view{path}.substr(0, path.find('/'));
    const bool is_new = !counts_.contains({folder, change.kind()});
    if (folder == path || (is_new && counts_.size() >= max_named_folders)) folder = ".";
    ++counts_[{folder, change.kind()}];
  }

  void append_to(std::vector<std::string>& phrases) const {
    for (const auto& [key, count] : counts_) {
      phrases.push_back(fmt::format("{} {} {} in {}/", to_string(key.second), count,
                                    count == 1 ? "file" : "files", printable_line(key.first)));
    }
  }

 private:
  std::map<std::pair<std::string_view, Change::Kind>, std::size_t> counts_;
};

std::string text_of(const Change::Version& version) {
  return version.target.empty() ? decode_utf16(version.read(max_compared_bytes))
                                : "-> " + version.target + '\n';
}

std::string patch_of(const Change& change) {
  const std::string name = printable_line(change.path());
  const Change::Version& before = change.before();
  const Change::Version& after = change.after();
  std::string patch = fmt::format("diff --git a/{0} b/{0}\n", name);
  if (before.mode != after.mode) {
    if (before.exists())
      patch += fmt::format("{} mode {:o}\n", after.exists() ? "old" : "deleted file", before.mode);
    if (after.exists())
      patch += fmt::format("{} mode {:o}\n", before.exists() ? "new" : "new file", after.mode);
  }
  const FileEdit edit{text_of(before), text_of(after)};
  if (std::max(before.size, after.size) > max_compared_bytes || shell::holds(edit.before, '\0') ||
      shell::holds(edit.after, '\0'))
    return patch + fmt::format("Binary or large, from {} to {} bytes\n", before.size, after.size);
  std::string hunks = diff_of(edit);
  if (hunks.size() > max_file_patch_bytes) {
    const std::size_t end = hunks.rfind('\n', max_file_patch_bytes) + 1;
    hunks = hunks.substr(0, end) + fmt::format("… and {} more bytes\n", hunks.size() - end);
  }
  return patch + fmt::format("--- {}\n+++ {}\n{}", before.exists() ? "a/" + name : "/dev/null",
                             after.exists() ? "b/" + name : "/dev/null", hunks);
}

}  // namespace

std::string listed(std::span<const Change> changes) {
  std::vector<std::string> phrases;
  FolderCounts counts;
  for (const Change& change : changes) {
    if (phrases.size() == max_named_files || (is_bulk(change) && changes.size() > 3)) {
      counts.add(change);
    } else {
      phrases.push_back(
          fmt::format("{} {}", to_string(change.kind()), printable_line(change.path())));
    }
  }
  counts.append_to(phrases);
  return to_utf8(fmt::to_string(fmt::join(phrases, ", ")));
}

std::string patch_for_approval(std::span<const Change> changes, std::string_view reason) {
  std::string patch;
  std::size_t shown = 0;
  FolderCounts counts;
  for (const bool is_named : {true, false}) {
    for (const Change& change : changes) {
      if (shell::holds(reason, change.path()) != is_named) continue;
      if (++shown > max_named_files || patch.size() > max_patch_bytes ||
          (is_bulk(change) && !is_named)) {
        --shown;
        counts.add(change);
      } else {
        patch += patch_of(change);
      }
    }
  }
  std::vector<std::string> others;
  counts.append_to(others);
  // First, where no viewer cuts it off.
  if (!others.empty()) patch.insert(0, fmt::format("Not shown: {}\n", fmt::join(others, ", ")));
  return to_utf8(std::move(patch));
}

}  // namespace tenter
