#pragma once

#include "web/page_tree.hpp"

namespace tenter {

/// The page at `url` as Markdown, with absolute links and with its navigation last. It ends just
/// past `max_bytes`, so that the caller can tell. Blocks.
std::string markdown_of(const PageTree& page, std::string_view url, std::size_t max_bytes);

}  // namespace tenter
