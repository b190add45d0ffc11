#include "fork/virtualenvs.hpp"

#include <cctype>

#include <tenter/shell/paths.hpp>

#include "posix/regular_file.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_script_bytes = std::size_t{1} << 20U;
constexpr std::string_view files_with_paths =
    "bin/*|*/site-packages/*.pth|*/site-packages/*.egg-link|*/site-packages/__editable__*.py";

bool has_name_character(std::string_view text, std::size_t at) {
  return at < text.size() &&
         (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || shell::holds("-_.", text[at]));
}

/// Leaves alone a longer name that only holds `from`.
std::string with_folder_replaced(std::string text, std::string_view from, std::string_view to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + 1)) {
    if ((at > 0 && has_name_character(text, at - 1)) || has_name_character(text, at + from.size()))
      continue;
    text.replace(at, from.size(), to);
    at += to.size() - 1;
  }
  return text;
}

void redirect_script(TreeCopy& tree, const std::string& path) {
  const std::string text = read_regular_file(tree.real_path(path), max_script_bytes);
  if (text.size() > max_script_bytes || shell::holds(text, '\0')) return;
  const std::string changed = with_folder_replaced(text, tree.paths().source().native(),
                                                   tree.paths().destination().native());
  if (changed != text) tree.write(path, changed);
}

}  // namespace

void redirect_virtualenvs(TreeCopy& tree) {
  std::vector<std::string> folders;
  for (const auto& [path, entry] : tree.entries()) {
    if (path.ends_with("/pyvenv.cfg")) folders.emplace_back(parent_of(path));
  }
  for (const std::string& folder : folders) {
    for (const std::string& path : tree.paths_inside(folder)) {
      if (shell::one_of(path.substr(folder.size() + 1), files_with_paths))
        redirect_script(tree, path);
    }
  }
}

}  // namespace tenter
