#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace tenter {

/// What matters to a reader of one element, or of a run of text.
struct PageNode {
  enum class Kind : std::uint8_t {
    text,
    /// An element that only holds others, within a line.
    span,
    block,
    paragraph,
    navigation,
    heading,
    quote,
    list,
    numbered_list,
    item,
    code_block,
    code,
    link,
    image,
    deleted,
    superscript,
    line_break,
    rule,
    table,
    row,
    cell,
  };

  Kind kind = Kind::span;
  /// Somewhere within it is a table or a block of code, which cannot be put on one line.
  bool needs_lines = false;
  /// A heading's level, the number of a list's first item, or the columns that a cell spans.
  int number = 0;
  /// The rows that a cell spans.
  int rows = 0;
  /// The text itself, a link's target as written, an image's description, or the language of code.
  std::string text;
  std::vector<PageNode> children;
};

struct PageTree {
  static constexpr std::size_t max_nodes = 500'000;
  /// The text of deeper elements goes to the last one within this depth.
  static constexpr std::size_t max_depth = 200;
  /// The page ends where so many elements are open.
  static constexpr std::size_t max_open_elements = 10'000;

  std::string title;
  /// What its `base` element says that links start from.
  std::string base;
  PageNode root;
  /// It met a limit or the deadline.
  bool is_cut = false;
};

/// Of UTF-8. It leaves out what a browser would not show as text. Throws as `parse_html`. Blocks.
PageTree page_tree_of(std::string_view html, std::chrono::steady_clock::time_point deadline);

}  // namespace tenter
