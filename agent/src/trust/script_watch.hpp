#pragma once

#include <functional>

#include "trust/fingerprint.hpp"

namespace tenter {

/// For `ExternalHookOptions::objection`: objects while any of `scripts` is not as it was. It is
/// empty if there are none.
std::function<std::string()> watch_scripts(const std::filesystem::path& workspace,
                                           const Fingerprint& scripts);

}  // namespace tenter
