#include "web/markdown.hpp"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/io/strings.hpp>
#include <tenter/shell/word.hpp>

#include "proxy/page_url.hpp"
#include "web/line_writer.hpp"

namespace tenter {
namespace {

using Kind = PageNode::Kind;
using std::chrono::steady_clock;

/// Cells span no further than this column.
constexpr std::size_t max_spanned_columns = 64;
/// No call could fetch a longer one.
constexpr std::size_t max_link_bytes = 4'000;
/// Every link repeats it.
constexpr std::size_t max_base_bytes = 1'024;

void collect_text(const PageNode& node, std::string& text) {
  if (node.kind == Kind::text) text += node.text;
  if (node.kind == Kind::line_break) text += '\n';
  for (const PageNode& child : node.children) collect_text(child, text);
  // Some highlighters make a block of each line.
  const bool is_line =
      node.kind == Kind::block || node.kind == Kind::item || node.kind == Kind::row;
  if (is_line && !text.ends_with('\n')) text += '\n';
}

std::string text_of(const PageNode& node) {
  std::string text;
  collect_text(node, text);
  return text;
}

bool is_blank(const PageNode& node) {
  return node.kind == Kind::text && trimmed(node.text).empty();
}

/// A part of a formula that needs no parentheses, such as one name or number.
bool is_one_term(const PageNode& node) {
  if (node.kind == Kind::text) return true;
  return node.text.empty() && std::ranges::count_if(node.children, std::not_fn(is_blank)) == 1 &&
         is_one_term(*std::ranges::find_if_not(node.children, is_blank));
}

/// More backticks than `code` has in a row.
std::string fence_for(std::string_view code, std::size_t least) {
  for (std::size_t run = 0; const char c : code) {
    run = c == '`' ? run + 1 : 0;
    least = std::max(least, run + 1);
  }
  return std::string(least, '`');  // NOLINT(modernize-return-braced-init-list): not two characters
}

/// Keeps a table's cells in their columns.
struct Grid {
  /// For each column, how many rows a cell still covers.
  std::vector<int> covered = std::vector<int>(max_spanned_columns);
  std::size_t column = 0;
  bool has_header = false;
};

class MarkdownWriter {
 public:
  MarkdownWriter(std::string base, std::size_t max_bytes, steady_clock::time_point deadline)
      : base_{std::move(base)}, out_{max_bytes}, deadline_{deadline} {}

  PageText write_page(const PageTree& page) && {
    out_.enclose("Title: ", "", [&] { out_.words(page.title); });
    block(page.root, 2);
    defers_navigation_ = false;
    for (const PageNode* navigation : navigation_) block(*navigation, 2);
    return {std::move(out_).take(), is_cut_};
  }

 private:
  void write(const PageNode& node) {
    is_cut_ = is_cut_ || out_.is_full() || steady_clock::now() > deadline_;
    if (is_cut_) return;
    switch (node.kind) {
      case Kind::text:
        return words(node.text);
      case Kind::span:
        return node.text.empty() ? children(node) : formula(node);
      case Kind::block:
        return block(node, 1);
      case Kind::paragraph:
        return block(node, 2);
      case Kind::navigation:
        return navigation(node);
      case Kind::heading:
        return heading(node);
      case Kind::quote:
        return quote(node);
      case Kind::list:
      case Kind::numbered_list:
        return list(node);
      case Kind::item:
        return item(node);
      case Kind::code_block:
        return code_block(node);
      case Kind::code:
        return code(node);
      case Kind::link:
        return link(node);
      case Kind::image:
        return out_.enclose("[Image: ", "]", [&] { words(node.text); });
      case Kind::deleted:
        return out_.enclose("~~", "~~", [&] { children(node); });
      case Kind::superscript:
        return out_.enclose("^", "", [&] { children(node); });
      case Kind::line_break:
        return out_.end_line();
      case Kind::rule:
        return out_.end_line(2);
      case Kind::table:
        return table(node);
      case Kind::row:
        return row(node);
      case Kind::cell:
        return cell(node);
    }
  }

  void words(std::string_view text) {
    static const RE2 no_break_space{"\u00A0"};
    static const RE2 bar{R"(\|)"};
    std::string plain{text};
    RE2::GlobalReplace(&plain, no_break_space, " ");
    if (grid_) RE2::GlobalReplace(&plain, bar, R"(\\|)");
    out_.words(plain);
  }

  void children(const PageNode& node) {
    for (const PageNode& child : node.children) write(child);
  }

  void line(const PageNode& node) {
    out_.on_one_line([&] { children(node); });
  }

  void block(const PageNode& node, std::size_t line_breaks) {
    // A list stays compact even if its items are paragraphs.
    if (list_depth_ > 0) line_breaks = 1;
    out_.end_line(line_breaks);
    children(node);
    out_.end_line(line_breaks);
  }

  /// The span's text is the sign of a root, or the signs that stand between its parts.
  void formula(const PageNode& node) {
    if (node.text == "√") return out_.enclose("√(", ")", [&] { children(node); });
    std::string_view signs = node.text;
    for (const PageNode& part : node.children) {
      if (is_blank(part)) continue;
      const bool is_bare = is_one_term(part);
      out_.enclose(is_bare ? "" : "(", is_bare ? "" : ")", [&] { write(part); });
      if (!signs.empty()) out_.write(take_field(signs, " "));
    }
  }

  /// A site's menus can be longer than all that one call shows.
  void navigation(const PageNode& node) {
    if (defers_navigation_) return navigation_.push_back(&node);
    block(node, 2);
  }

  void heading(const PageNode& node) {
    if (node.needs_lines || out_.is_on_one_line()) return block(node, 2);
    out_.end_line(2);
    out_.enclose(std::string(node.number, '#') + ' ', "", [&] { line(node); });
    out_.end_line(2);
  }

  void quote(const PageNode& node) {
    if (out_.is_on_one_line()) return block(node, 2);
    out_.end_line(2);
    out_.indent("> ", "> ", [&] { children(node); });
    out_.end_line(2);
  }

  void list(const PageNode& node) {
    const auto outer = std::exchange(
        next_number_, node.kind == Kind::numbered_list ? std::optional{node.number} : std::nullopt);
    const std::size_t line_breaks = list_depth_++ > 0 ? 1 : 2;
    out_.end_line(line_breaks);
    children(node);
    out_.end_line(line_breaks);
    --list_depth_;
    next_number_ = outer;
  }

  void item(const PageNode& node) {
    if (next_number_ && !node.text.empty()) next_number_ = node.number;
    const std::string marker = next_number_ ? fmt::format("{}. ", (*next_number_)++) : "- ";
    out_.end_line();
    if (out_.is_on_one_line()) return out_.enclose(marker, "", [&] { children(node); });
    out_.indent(marker, std::string(marker.size(), ' '), [&] { children(node); });
    out_.end_line();
  }

  void code_block(const PageNode& node) {
    std::string text = text_of(node);
    std::erase(text, '\r');
    if (trimmed(text).empty()) return;
    const auto inner = std::ranges::find(node.children, Kind::code, &PageNode::kind);
    const bool inner_names_language = inner != node.children.end() && !inner->text.empty();
    const std::string fence = fence_for(text, 3);
    out_.end_line(2);
    out_.write(fence + (inner_names_language ? inner->text : node.text));
    std::string_view rest = std::string_view{text}.substr(text.find_first_not_of('\n'));
    while (!rest.empty()) {
      out_.add_line_break();
      if (const auto one = take_field(rest, "\n"); !one.empty()) out_.write(one);
    }
    out_.end_line();
    out_.write(fence);
    out_.end_line(2);
  }

  void code(const PageNode& node) {
    if (node.needs_lines) return children(node);
    const std::string text = text_of(node);
    const std::string fence = fence_for(text, 1);
    const std::string padding = fence.size() > 1 ? " " : "";
    out_.enclose(fence + padding, padding + fence, [&] { words(text); });
  }

  void link(const PageNode& node) {
    if (node.text.starts_with('#')) {
      // What only marks a place, as beside a heading, is no part of the text.
      if (!shell::one_of(trimmed(text_of(node)), "#|¶|§|\u200B")) children(node);
      return;
    }
    const bool is_plain =
        node.text.empty() || node.text.size() > max_link_bytes || node.needs_lines || is_in_link_;
    const std::string target = is_plain ? "" : resolve_link(base_, node.text);
    if (!boost::istarts_with(target, "http") && !boost::istarts_with(target, "mailto:"))
      return children(node);
    is_in_link_ = true;
    out_.enclose("[", fmt::format("]({})", target), [&] { line(node); });
    is_in_link_ = false;
  }

  /// One that holds other tables or code only lays a page out.
  void table(const PageNode& node) {
    if (!node.needs_lines) grid_.emplace();
    out_.end_line(2);
    children(node);
    out_.end_line(2);
    grid_.reset();
  }

  void row(const PageNode& node) {
    if (!grid_ || out_.is_on_one_line()) return block(node, 1);
    out_.end_line();
    out_.write("|");
    grid_->column = 0;
    line(node);
    for (int& rows : grid_->covered) rows = std::max(rows - 1, 0);
    out_.end_line();
    if (std::exchange(grid_->has_header, true)) return;
    out_.write("|");
    for (std::size_t column = 0; column < grid_->column; ++column) out_.write(" --- |");
    out_.end_line();
  }

  void cell(const PageNode& node) {
    if (!grid_) return block(node, 1);
    Grid& grid = *grid_;
    const auto end_cell = [&] {
      out_.words(" |");
      ++grid.column;
    };
    while (grid.column < max_spanned_columns && grid.covered[grid.column] > 0) end_cell();
    out_.words(" ");
    line(node);
    for (int spanned = 0; spanned < node.number && grid.column < max_spanned_columns; ++spanned) {
      if (spanned > 0) end_cell();
      if (grid.column < max_spanned_columns) grid.covered[grid.column] = node.rows;
    }
    end_cell();
  }

  std::string base_;
  LineWriter out_;
  steady_clock::time_point deadline_;
  bool is_cut_ = false;
  std::vector<const PageNode*> navigation_;
  bool defers_navigation_ = true;
  bool is_in_link_ = false;
  std::size_t list_depth_ = 0;
  /// Absent unless the innermost list is numbered.
  std::optional<int> next_number_;
  /// Present within a table of data, which holds no other table.
  std::optional<Grid> grid_;
};

}  // namespace

PageText markdown_of(const PageTree& page, std::string_view url, std::size_t max_bytes,
                     steady_clock::time_point deadline) {
  std::string base = resolve_link(url, std::string_view{page.base}.substr(0, max_link_bytes));
  if (base.empty() || base.size() > max_base_bytes)
    base = url.substr(0, url.find('?')).substr(0, max_base_bytes);
  return MarkdownWriter{std::move(base), max_bytes, deadline}.write_page(page);
}

}  // namespace tenter
