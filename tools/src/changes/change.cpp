#include <algorithm>
#include <array>
#include <map>

#include <boost/algorithm/string/case_conv.hpp>

#include <tenter/shell/paths.hpp>
#include <tenter/shell/secrets.hpp>
#include <tenter/tools/change.hpp>
#include <tenter/tools/glob.hpp>

#include "posix/regular_file.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_remembered_patterns = 256;

}  // namespace

std::string Change::Version::read(std::size_t max_bytes) const {
  if (file.empty()) return {};
  std::string bytes = read_regular_file(file, max_bytes);
  bytes.resize(std::min(bytes.size(), max_bytes));
  return bytes;
}

bool Change::Version::has_bytes_of(const Version& other) const {
  return size == other.size && !file.empty() && !other.file.empty() &&
         have_same_bytes(file, other.file);
}

Change::Kind Change::kind() const {
  if (!before().exists()) return Kind::added;
  return after().exists() ? Kind::modified : Kind::deleted;
}

bool may_hold_precious_files(std::string_view folder) {
  return shell::one_of(shell::base_name(folder), "out|build|bin|lib|vendor|dist|target");
}

bool is_precious(std::string_view path, std::string_view folder) {
  if (!may_hold_precious_files(folder)) return false;
  const auto depth = std::ranges::count(path.substr(folder.size()), '/');
  if (depth == 0 || depth > 2) return false;
  const std::string name = boost::algorithm::to_lower_copy(std::string{shell::base_name(path)});
  // Further down, such a text is a package's.
  if (shell::one_of(name, "*.md|*.txt"))
    return depth == 1 && !shell::one_of(name, "cmake*|install_manifest.txt|modules.txt");
  return holds_secrets(name) ||
         shell::one_of(name,
                       "*.db|*.sqlite|*.sqlite3|*.duckdb|*-wal|*.csv|*.tsv|*.ipynb|*.docx|*.xlsx|*."
                       "odt|*.ods|*.sql|*.dump|*.parquet");
}

bool Change::is_generated_beyond(std::string_view pattern) const {
  const std::string_view folder = generated_folder();
  return !folder.empty() &&
         pattern.find(folder.substr(folder.rfind('/') + 1)) == std::string_view::npos;
}

bool Change::matches(std::string_view pattern) const {
  // A hook holds one pattern against thousands of changes.
  thread_local std::map<std::string, Glob, std::less<>> globs;
  auto found = globs.find(pattern);
  if (found == globs.end()) {
    if (globs.size() == max_remembered_patterns) globs.clear();
    std::ignore = Glob{pattern};  // An unclosed bracket is more likely a slip than a name.
    found = globs.emplace(pattern, Glob{pattern, Glob::Brackets::also_literal}).first;
  }
  return found->second.matches(path());
}

void VersionSet::add(Change::Version version) {
  if (!version.file.empty()) by_size_[version.size].unread.push_back(std::move(version));
}

bool VersionSet::has_bytes_of(const Change::Version& version) {
  const auto found = by_size_.find(version.size);
  if (found == by_size_.end()) return false;
  const auto hash = [](const Change::Version& one) { return std::hash<std::string>{}(one.read()); };
  auto& [unread, by_hash] = found->second;
  for (Change::Version& one : std::exchange(unread, {})) {
    const std::size_t key = hash(one);
    by_hash.emplace(key, std::move(one));
  }
  const auto [first, last] = by_hash.equal_range(hash(version));
  return std::any_of(first, last,
                     [&](const auto& one) { return one.second.has_bytes_of(version); });
}

std::string_view to_string(Change::Kind kind) {
  static constexpr auto names = std::to_array<std::string_view>({"added", "modified", "deleted"});
  return names.at(static_cast<std::size_t>(kind));
}

}  // namespace tenter
