#include <array>
#include <map>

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
    found = globs.emplace(pattern, Glob{pattern}).first;
  }
  return found->second.matches(path());
}

std::string_view to_string(Change::Kind kind) {
  static constexpr auto names = std::to_array<std::string_view>({"added", "modified", "deleted"});
  return names.at(static_cast<std::size_t>(kind));
}

}  // namespace tenter
