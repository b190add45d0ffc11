#pragma once

#include <optional>

#include "web/download.hpp"

namespace tenter {

struct PageText {
  /// Valid UTF-8.
  std::string text;
  /// The page goes on past a limit.
  bool is_cut = false;
};

/// HTML as Markdown, and other text as it is. Nothing for what is no text. Throws
/// `std::runtime_error` if it cannot be read. Blocks.
std::optional<PageText> text_of(Download page, const FetchLimits& limits);

}  // namespace tenter
