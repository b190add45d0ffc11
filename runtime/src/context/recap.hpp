#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "session/window.hpp"

namespace tenter {

/// What a compaction keeps word for word, in the history's order: all skills and rules, the latest
/// prompt, and, as far as `allowance` goes, the first and then the more recent of the others.
std::vector<PinnedText> choose_pinned(const Window& window, double allowance);

/// The message that stands for the history before `kept_from`.
std::string recap_text(std::span<const PinnedText> pinned, std::size_t kept_from,
                       std::string_view summary);

}  // namespace tenter
