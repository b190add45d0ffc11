#include "server/services/tenant_folders.hpp"

#include <sys/stat.h>

#include <cerrno>

#include <tenter/io/text.hpp>

namespace tenter::app {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_name_bytes = 200;

void make_folder(const fs::path& folder) {
  if (::mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST)
    throw std::system_error{errno, std::generic_category(), "cannot create " + folder.string()};
}

}  // namespace

Workspace tenants_workspace(const fs::path& root, const std::string& tenant,
                            const std::string& name) {
  if (name.empty() || name.size() > max_name_bytes || name.starts_with('.') ||
      name.find_first_of("/\\") != std::string::npos || printable_line(name) != name) {
    throw std::invalid_argument{
        "a workspace is one folder's name, such as my-project: up to 200 bytes, with no slash, "
        "control character or leading dot"};
  }
  make_folder(root / tenant);
  const fs::path folder = canonical(root / tenant) / name;
  make_folder(folder);
  if (!is_directory(symlink_status(folder)))
    throw std::invalid_argument{"that workspace is a file or a link; choose another name"};
  return Workspace{folder};
}

}  // namespace tenter::app
