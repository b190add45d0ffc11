#include "changes/secret_files.hpp"

#include <fcntl.h>

#include <tenter/io/environment.hpp>
#include <tenter/io/files.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/shell/word.hpp>
#include <tenter/tools/control_files.hpp>
#include <tenter/tools/git.hpp>

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_git_config_bytes = std::size_t{1} << 20U;

bool may_hold_secrets(const fs::path& path, const fs::path& workspace) {
  return shell::one_of(shell::base_name(path.native()),
                       ".envrc|.envrc.local|.npmrc|.yarnrc|.yarnrc.yml|*.tfvars|*.tfvars.json") ||
         is_secret_file(path, workspace);
}

/// The repository's config if a URL in it has credentials, as `git remote -v` would print them.
std::optional<fs::path> git_config_with_login(const fs::path& tree) {
  std::error_code error;
  if (!exists(tree / ".git", error)) return std::nullopt;
  fs::path git = git_folder_of(tree);
  if (git.parent_path().filename() == "worktrees") git = git.parent_path().parent_path();
  fs::path config = canonical(git / "config", error);
  if (error || !is_regular_file(config, error)) return std::nullopt;
  const Descriptor file{::open(config.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
  const std::string text = file ? file.read_all(max_git_config_bytes) : "";
  if (without_url_credentials(text) == text) return std::nullopt;
  return config;
}

}  // namespace

FileFinder::Found find_files_with_secrets(const fs::path& workspace, bool is_fenced) {
  static const FileFinder finder{may_hold_secrets};
  const fs::path top = is_fenced ? workspace : repository_above(workspace).value_or(workspace);
  FileFinder::Found found = finder.find(top, workspace);
  if (const auto config = git_config_with_login(top);
      config && (!is_fenced || shell::is_within(config->native(), workspace.native())))
    found.paths.push_back(*config);
  return found;
}

}  // namespace tenter
