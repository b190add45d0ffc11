#include "paths/user_config.hpp"

#include "paths/user_folders.hpp"

namespace tenter {

namespace fs = std::filesystem;
using shell::Ecosystem;

std::vector<fs::path> config_files_of(Ecosystem ecosystem) {
  const fs::path home = home_folder();
  const fs::path config = user_config_folder();
  const fs::path cargo = user_path("CARGO_HOME", ".cargo");
  switch (ecosystem) {
    case Ecosystem::npm:
      return {user_path("npm_config_userconfig", user_path("NPM_CONFIG_USERCONFIG", ".npmrc")),
              home / ".yarnrc",
              home / ".yarnrc.yml",
              home / ".bunfig.toml",
              config / "pnpm/rc",
              "/etc/npmrc"};
    case Ecosystem::python:
      return {user_path("PIP_CONFIG_FILE", ".pip/pip.conf"), config / "pip/pip.conf",
              config / "uv/uv.toml", "/etc/pip.conf"};
    case Ecosystem::cargo:
      return {cargo / "config.toml", cargo / "config"};
    case Ecosystem::go:
      return {config / "go/env"};
    default:
      return {};
  }
}

std::vector<fs::path> user_config_files() {
  const fs::path home = home_folder();
  const fs::path git = user_config_folder() / "git";
  std::vector files{user_path("GIT_CONFIG_GLOBAL", ".gitconfig"),
                    git / "config",
                    git / "ignore",
                    git / "attributes",
                    home / ".editorconfig",
                    home / ".clang-format",
                    home / ".prettierrc"};
  for (const auto ecosystem : {Ecosystem::npm, Ecosystem::python, Ecosystem::cargo, Ecosystem::go})
    std::ranges::move(config_files_of(ecosystem), std::back_inserter(files));
  return files;
}

}  // namespace tenter
