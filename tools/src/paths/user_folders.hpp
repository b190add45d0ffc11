#pragma once

#include <filesystem>

#include <tenter/io/environment.hpp>

namespace tenter {

/// The path that `variable` names, if that is absolute; else `usual`, from the home folder.
inline std::filesystem::path user_path(const char* variable, const std::filesystem::path& usual) {
  const std::filesystem::path named = environment_variable(variable);
  const std::filesystem::path path = (named.is_absolute() ? named : home_folder() / usual) / "";
  return path.lexically_normal().parent_path();
}

inline std::filesystem::path user_config_folder() {
  return user_path("XDG_CONFIG_HOME", ".config");
}

inline std::filesystem::path user_cache_folder() {
  return user_path("XDG_CACHE_HOME", ".cache");
}

}  // namespace tenter
