#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenter {

/// The variable's value; empty when it is not set.
std::string environment_variable(const char* name);

/// `HOME`, or else what the user database says, without a closing slash.
std::string home_folder();

/// `text` without the user and password of each URL in it.
std::string without_url_credentials(std::string text);

/// Whether `allow_listed_environment` passes the variable on.
bool is_allow_listed(std::string_view name);

/// `NAME=value` entries for a child that must not see secrets: the locale, the search path, where
/// toolchains and registries are, and the variables named in `extra`.
std::vector<std::string> allow_listed_environment(std::span<const std::string> extra = {});

/// Our own environment but for the secrets of Tenter's server, database and trace collector, with
/// `entries` in place of those of the same names.
std::vector<std::string> inherited_environment(std::vector<std::string> entries);

/// Looks `name` up on `PATH`. Blocks.
std::optional<std::filesystem::path> find_program(std::string_view name);

}  // namespace tenter
