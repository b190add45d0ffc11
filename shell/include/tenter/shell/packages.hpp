#pragma once

#include <tenter/shell/analysis.hpp>

namespace tenter::shell {

/// The package managers that share registries.
enum class Ecosystem { npm, python, cargo, go, maven, ruby, php, dotnet, elixir };

/// The ecosystem whose packages the command downloads as part of its work, as `npm ci` and
/// `cargo build` do. Nothing for one that publishes.
std::optional<Ecosystem> installs_from(const Command& command);

}  // namespace tenter::shell
