#include "shell/syntax.hpp"

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <utility>

#include <tree_sitter/api.h>

#include "shell/word.hpp"

extern "C" const TSLanguage* tree_sitter_bash();

namespace tenter::shell {
namespace {

/// Recovering from errors can take tree-sitter quadratic time.
constexpr std::uint64_t max_parse_microseconds = 1'000'000;

TSParser* this_threads_parser() {
  thread_local const auto parser = [] {
    std::unique_ptr<TSParser, decltype(&ts_parser_delete)> made{ts_parser_new(), ts_parser_delete};
    if (!ts_parser_set_language(made.get(), tree_sitter_bash()))
      throw std::runtime_error{"libtree-sitter refuses the bash grammar; install 0.20 to 0.25"};
    ts_parser_set_timeout_micros(made.get(), max_parse_microseconds);
    return made;
  }();
  return parser.get();
}

/// The grammar only has to find the structure; words are read from the source. So it is spared the
/// characters that it reads otherwise than bash does, and gets a plain one of the same length.
std::string for_the_grammar(std::string text) {
  constexpr char plain = '%';
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    if (byte >= 0x7F || (byte < ' ' && byte != '\n' && byte != '\t')) text[i] = plain;
    if (byte == '\\' && text[i + 1] == '\\') {
      ++i;
    } else if (byte == '\\' && holds(" \t", text[i + 1])) {
      text[i + 1] = plain;
    }
  }
  return text;
}

Node node_at(const TSTreeCursor& cursor) {
  const TSNode node = ts_tree_cursor_current_node(&cursor);
  const char* field = ts_tree_cursor_current_field_name(&cursor);
  return {.kind = ts_node_type(node),
          .field = field ? field : "",
          .begin = ts_node_start_byte(node),
          .end = ts_node_end_byte(node),
          .named = ts_node_is_named(node)};
}

std::vector<Node> flattened(TSNode root) {
  std::vector<Node> nodes;
  std::vector<std::size_t> open;
  TSTreeCursor cursor = ts_tree_cursor_new(root);
  do {
    open.push_back(nodes.size());
    nodes.push_back(node_at(cursor));
    if (ts_tree_cursor_goto_first_child(&cursor)) continue;
    do {
      nodes[open.back()].descendants = static_cast<std::uint32_t>(nodes.size() - open.back() - 1);
      open.pop_back();
    } while (!ts_tree_cursor_goto_next_sibling(&cursor) && ts_tree_cursor_goto_parent(&cursor));
  } while (!open.empty());
  ts_tree_cursor_delete(&cursor);
  return nodes;
}

}  // namespace

std::vector<const Node*> Node::children() const {
  std::vector<const Node*> found;
  for (const Node* at = this + 1; at <= this + descendants; at += at->descendants + 1) {
    if (at->kind != "comment") found.push_back(at);
  }
  return found;
}

const Node* Node::child(std::string_view role) const {
  for (const Node* at = this + 1; at <= this + descendants; at += at->descendants + 1) {
    if (at->field == role) return at;
  }
  return nullptr;
}

Script::Script(std::string source) : source_{std::move(source)} {
  if (!source_.ends_with('\n')) source_ += '\n';
  parse();
  if (holds(source_, "\\\n") && join_continued_lines()) parse();

  // The grammar also starts a comment in the middle of a word, and would so hide the line's rest.
  parsed_ &= std::ranges::none_of(nodes_, [&](const Node& node) {
    return node.kind == "comment" && node.begin > 0 && !holds(" \t\n;&|(", source_[node.begin - 1]);
  });
}

void Script::parse() {
  const std::string text = for_the_grammar(source_);
  TSParser* parser = this_threads_parser();
  const std::unique_ptr<TSTree, decltype(&ts_tree_delete)> tree{
      ts_parser_parse_string(parser, nullptr, text.data(), static_cast<std::uint32_t>(text.size())),
      ts_tree_delete};
  if (!tree) ts_parser_reset(parser);
  parsed_ = tree && !ts_node_has_error(ts_tree_root_node(tree.get()));
  nodes_ = tree ? flattened(ts_tree_root_node(tree.get())) : std::vector<Node>{{"program"}};
}

bool Script::join_continued_lines() {
  std::string whole;
  std::size_t at = 0;
  const auto copy_joining = [&](std::size_t end) {
    for (; at < end; ++at) {
      const bool escapes = source_[at] == '\\' && at + 1 < end;
      if (escapes && source_[++at] == '\n') continue;
      if (escapes) whole += '\\';
      whole += source_[at];
    }
  };
  bool quoted_document = false;
  for (const Node& node : nodes_) {
    if (node.kind == "heredoc_start") quoted_document = is_quoted(node);
    const bool is_verbatim = one_of(node.kind, "raw_string|ansi_c_string|comment") ||
                             (quoted_document && node.kind == "heredoc_body");
    if (!is_verbatim || node.begin < at) continue;
    copy_joining(node.begin);
    whole += text(node);
    at = node.end;
  }
  copy_joining(source_.size());
  if (!whole.ends_with('\n')) whole += '\n';
  return std::exchange(source_, std::move(whole)).size() != source_.size();
}

const Node* Script::substitution_at(std::size_t offset) const {
  // Inside quotes, the grammar counts the blanks before one as part of it.
  auto node = std::ranges::upper_bound(nodes_, offset, {}, &Node::begin);
  for (const std::size_t begin = node == nodes_.begin() ? 0 : node[-1].begin;
       node != nodes_.begin() && node[-1].begin == begin;) {
    --node;
    if (one_of(node->kind, "*_substitution|arithmetic_expansion") &&
        source_.find_first_not_of(" \t\n", begin) == offset)
      return &*node;
  }
  return nullptr;
}

bool Script::is_quoted(const Node& delimiter) const {
  return holds_any(text(delimiter), "'\"\\");
}

}  // namespace tenter::shell
