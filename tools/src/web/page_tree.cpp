#include "web/page_tree.hpp"

#include <array>
#include <charconv>
#include <unordered_map>

#include <boost/algorithm/string/predicate.hpp>
#include <re2/re2.h>

#include <tenter/io/strings.hpp>
#include <tenter/shell/word.hpp>

#include "web/charset.hpp"
#include "web/html_parser.hpp"

namespace tenter {
namespace {

using Kind = PageNode::Kind;
using shell::one_of;
using std::chrono::steady_clock;

constexpr auto elements = std::to_array<std::pair<Kind, std::string_view>>({
    {Kind::block, "address|button|caption|center|dd|div|dt|figcaption|legend|option|summary"},
    {Kind::paragraph, "article|aside|details|dl|fieldset|figure|footer|header|main|p|section"},
    {Kind::navigation, "nav"},
    {Kind::heading, "h1|h2|h3|h4|h5|h6"},
    {Kind::quote, "blockquote"},
    {Kind::list, "menu|ul"},
    {Kind::numbered_list, "ol"},
    {Kind::item, "li"},
    {Kind::code_block, "pre|textarea"},
    {Kind::code, "code|kbd|samp|tt"},
    {Kind::link, "a"},
    {Kind::image, "img"},
    {Kind::deleted, "del|s|strike"},
    {Kind::superscript, "sup"},
    {Kind::line_break, "br"},
    {Kind::rule, "hr"},
    {Kind::table, "table"},
    {Kind::row, "tr"},
    {Kind::cell, "td|th"},
});

Kind kind_of(std::string_view element) {
  static const auto kinds = [] {
    std::unordered_map<std::string_view, Kind> all;
    for (auto [kind, names] : elements) {
      while (!names.empty()) all.emplace(take_field(names, "|"), kind);
    }
    return all;
  }();
  const auto found = kinds.find(element);
  return found == kinds.end() ? Kind::span : found->second;
}

bool is_hidden_by_style(const HtmlTag& tag) {
  static const RE2 hiding{R"((?i)(^|;)\s*(display\s*:\s*none|visibility\s*:\s*hidden)\s*($|[;!]))"};
  const std::string_view style = tag["style"];
  // A page that hides all of itself does so only until its scripts have run.
  return !style.empty() && !one_of(tag.name, "html|body") &&
         RE2::PartialMatch({style.data(), style.size()}, hiding);
}

bool is_unseen(const HtmlTag& tag) {
  if (one_of(tag.name, "script|style|template|svg|iframe|noembed|datalist|title")) return true;
  // The other tabs of a code sample are a click away, and React shows the parts that it streams.
  if (tag["role"] == "tabpanel" || tag["id"].starts_with("S:")) return false;
  return (tag.has("hidden") && tag["hidden"] != "until-found") || is_hidden_by_style(tag);
}

int number_in(std::string_view text) {
  std::uint16_t number = 1;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

std::string first_match(std::string_view text, const RE2& pattern) {
  std::string found;
  RE2::PartialMatch({text.data(), text.size()}, pattern, &found);
  return found;
}

/// Browsers read a reference such as `&#146;`, which comes as a piece of its own, as Windows-1252.
std::string without_c1_control(std::string_view piece) {
  const bool is_control = piece.size() == 2 && piece >= "\u0080" && piece <= "\u009F";
  return is_control ? decoded_text(piece.substr(1), "charset=latin1", false) : std::string{piece};
}

PageNode text_node(std::string text) {
  return {.kind = Kind::text, .text = std::move(text)};
}

/// A page that sends its reader on shows a link in its place.
PageNode redirect_of(const HtmlTag& meta) {
  static const RE2 target{R"((?i)url\s*=\s*["']?([^"']+))"};
  std::string url = first_match(meta["content"], target);
  if (url.empty()) return {};
  return {
      .kind = Kind::link, .text = std::move(url), .children = {text_node("This page redirects")}};
}

/// What MathML draws between an element's parts. A span has it as its text.
std::string signs_of(std::string_view element) {
  if (element == "mfrac") return "/";
  if (one_of(element, "msup|mover")) return "^";
  if (one_of(element, "msub|munder")) return "_";
  return one_of(element, "msubsup|munderover") ? "_ ^" : "";
}

PageNode span_for(const HtmlTag& tag) {
  if (tag.name == "input" &&
      (boost::iequals(tag["type"], "checkbox") || boost::iequals(tag["type"], "radio")))
    return {.children = {text_node(tag.has("checked") ? "[x] " : "[ ] ")}};
  return {.text = tag.name == "msqrt" ? "√" : signs_of(tag.name)};
}

PageNode node_for(const HtmlTag& tag) {
  static const RE2 language{R"(\blang(?:uage)?-([\w+#-]{1,30}))"};
  if (tag.name == "meta" && boost::iequals(tag["http-equiv"], "refresh")) return redirect_of(tag);
  PageNode node{kind_of(tag.name)};
  switch (node.kind) {
    case Kind::span:
      return span_for(tag);
    case Kind::item:
      node.text = trimmed(tag["value"]);
      node.number = number_in(node.text);
      break;
    case Kind::heading:
      node.number = number_in(tag.name.substr(1));
      break;
    case Kind::numbered_list:
      node.number = number_in(tag["start"]);
      break;
    case Kind::cell:
      node.number = number_in(tag["colspan"]);
      node.rows = number_in(tag["rowspan"]);
      break;
    case Kind::code_block:
    case Kind::code:
      node.text = first_match(tag["class"], language);
      break;
    case Kind::link:
      node.text = trimmed(tag["href"]);
      break;
    case Kind::image:
      node.text = trimmed(tag["alt"]);
      break;
    default:
      break;
  }
  return node;
}

class TreeBuilder final : public HtmlReader {
 public:
  TreeBuilder(PageTree& page, steady_clock::time_point deadline)
      : page_{page}, deadline_{deadline} {}

  void on_open(const HtmlTag& tag) override {
    ++depth_;
    if (unseen_from_ > 0) return;
    if (tag.name == "base" && page_.base.empty()) page_.base = tag["href"];
    if (is_unseen(tag)) {
      unseen_from_ = depth_;
      is_in_title_ = tag.name == "title" && page_.title.empty();
    } else if (depth_ <= PageTree::max_depth) {
      open_.push_back(&add(node_for(tag)));
    } else if (kind_of(tag.name) != Kind::span) {
      on_text(" ");
    }
  }

  void on_close() override {
    if (depth_ == 0) return;
    if (unseen_from_ == depth_) {
      unseen_from_ = 0;
      is_in_title_ = false;
    } else if (unseen_from_ == 0 && depth_ <= PageTree::max_depth) {
      const PageNode& node = *open_.back();
      open_.pop_back();
      open_.back()->needs_lines |=
          node.needs_lines || node.kind == Kind::table || node.kind == Kind::code_block;
    }
    --depth_;
  }

  void on_text(std::string_view piece) override {
    const std::string text = without_c1_control(piece);
    if (is_in_title_) page_.title += text;
    if (unseen_from_ > 0) return;
    auto& siblings = open_.back()->children;
    if (siblings.empty() || siblings.back().kind != Kind::text) add({Kind::text});
    siblings.back().text += text;
  }

  [[nodiscard]] bool satisfied() const override {
    return nodes_ > PageTree::max_nodes || depth_ > PageTree::max_open_elements ||
           steady_clock::now() > deadline_;
  }

 private:
  PageNode& add(PageNode node) {
    ++nodes_;
    return open_.back()->children.emplace_back(std::move(node));
  }

  PageTree& page_;
  steady_clock::time_point deadline_;
  /// Only the last of these gets children, so none of them moves.
  std::vector<PageNode*> open_{&page_.root};
  std::size_t nodes_ = 0;
  std::size_t depth_ = 0;
  /// The depth of the element that is being passed over, or 0.
  std::size_t unseen_from_ = 0;
  bool is_in_title_ = false;
};

}  // namespace

PageTree page_tree_of(std::string_view html, steady_clock::time_point deadline) {
  PageTree page;
  TreeBuilder builder{page, deadline};
  page.is_cut = !parse_html(html, builder);
  return page;
}

}  // namespace tenter
