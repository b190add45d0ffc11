#pragma once

#include <optional>

#include "web/download.hpp"
#include "web/markdown.hpp"

namespace tenter {

/// HTML as Markdown, and other text as it is. Nothing for what is no text. Throws
/// `std::runtime_error` if it cannot be read. Blocks.
std::optional<PageText> text_of(Download page, const FetchLimits& limits);

}  // namespace tenter
