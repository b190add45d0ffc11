#include "instructions/prose_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <stdexcept>

#include <boost/algorithm/string/predicate.hpp>

#include <tenter/io/text.hpp>
#include <tenter/shell/secrets.hpp>
#include <tenter/tools/files.hpp>

#include "text/slices.hpp"
#include "text/utf8.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

Descriptor open_prose(const fs::path& file, const fs::path& project) {
  std::error_code error;
  const fs::path real = fs::canonical(file, error);
  if (error) throw std::runtime_error{error.message() + "; mend or remove it"};
  if (project.empty()) return open_for_reading({real.root_path(), real});

  const ResolvedPath path{project, real};
  if (!path.inside_workspace() || (real != file && is_private(real)))
    throw std::runtime_error{"it is a link out of the project, or to a secret; put a copy there"};
  return open_for_reading(path);
}

std::string with_line_feeds(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    text += take_field(bytes, "\r");
    if (!bytes.starts_with('\n')) text += '\n';
  }
  return text;
}

}  // namespace

std::vector<fs::path> project_folders(const fs::path& workspace, bool workspace_only) {
  std::vector<fs::path> folders{workspace};
  for (std::error_code missing;
       !workspace_only && !fs::exists(folders.front() / ".git", missing);) {
    if (!folders.front().has_relative_path()) return {workspace};
    folders.insert(folders.begin(), folders.front().parent_path());
  }
  return folders;
}

std::vector<fs::path> files_named(const fs::path& folder, std::span<const std::string_view> names) {
  std::vector<fs::path> found(names.size());
  std::error_code error;
  for (fs::directory_iterator entry{folder, error}; entry != fs::directory_iterator{};
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (name == names[i] || (found[i].empty() && boost::iequals(name, names[i])))
        found[i] = entry->path();
    }
  }
  std::erase(found, fs::path{});
  return found;
}

std::vector<fs::path> entries_of(const fs::path& folder, std::size_t& budget) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry{folder, error}; entry != fs::directory_iterator{} && budget > 0;
       entry.increment(error), --budget) {
    if (!entry->path().filename().native().starts_with('.')) entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

bool is_private(const fs::path& file) {
  return std::ranges::count(file, ".git") > 0 || holds_secrets(file.native());
}

Prose read_prose(const fs::path& file, const fs::path& project, std::size_t max_bytes) {
  const std::string bytes = open_prose(file, project).read_all(max_bytes);
  const std::string text = with_line_feeds(without_bom(head_of(bytes, max_bytes)));
  if (text.find('\0') != std::string::npos || !is_utf8(text))
    throw std::runtime_error{"it is not UTF-8 text; save it as UTF-8"};
  return {std::string{trimmed(text)}, bytes.size() > max_bytes};
}

}  // namespace tenter
