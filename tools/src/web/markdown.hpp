#pragma once

#include "web/page_tree.hpp"

namespace tenter {

struct PageText {
  /// Valid UTF-8.
  std::string text;
  /// The page goes on past a limit.
  bool is_cut = false;
};

/// The page at `url` as Markdown, with absolute links and with its navigation last. It ends at the
/// deadline, or soon after `max_bytes`. Blocks.
PageText markdown_of(const PageTree& page, std::string_view url, std::size_t max_bytes,
                     std::chrono::steady_clock::time_point deadline);

}  // namespace tenter
