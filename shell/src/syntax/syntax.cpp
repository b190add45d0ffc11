#include "syntax/syntax.hpp"

#include <tree_sitter/api.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <stdexcept>

#include <tenter/shell/word.hpp>

extern "C" const TSLanguage* tree_sitter_bash();

namespace tenter::shell {
namespace {

/// Recovering from errors can take tree-sitter quadratic time.
constexpr std::chrono::microseconds max_parse_time = std::chrono::seconds{1};

TSParser* this_threads_parser() {
  thread_local const auto parser = [] {
    std::unique_ptr<TSParser, decltype(&ts_parser_delete)> made{ts_parser_new(), ts_parser_delete};
    if (!ts_parser_set_language(made.get(), tree_sitter_bash()))
      throw std::runtime_error{"libtree-sitter refuses the bash grammar; install 0.20 to 0.26"};
    return made;
  }();
  return parser.get();
}

/// Null if it takes too long.
TSTree* parse_in_time(TSParser* parser, std::string_view text) {
#if TREE_SITTER_LANGUAGE_VERSION >= 15  // From 0.25 on, a callback replaces the timeout.
  using Clock = std::chrono::steady_clock;
  auto deadline = Clock::now() + max_parse_time;
  const auto read = [](void* all, std::uint32_t offset, TSPoint, std::uint32_t* size) {
    std::string_view rest = *static_cast<std::string_view*>(all);
    rest.remove_prefix(std::min<std::size_t>(offset, rest.size()));
    *size = static_cast<std::uint32_t>(rest.size());
    return rest.data();
  };
  const auto is_late = [](TSParseState* state) {
    return Clock::now() > *static_cast<Clock::time_point*>(state->payload);
  };
  return ts_parser_parse_with_options(parser, nullptr, {&text, read, TSInputEncodingUTF8},
                                      {&deadline, is_late});
#else
  ts_parser_set_timeout_micros(parser, max_parse_time.count());
  return ts_parser_parse_string(parser, nullptr, text.data(),
                                static_cast<std::uint32_t>(text.size()));
#endif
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

Script::Script(std::string_view code) : text_{prepare_text(code)} {
  TSParser* parser = this_threads_parser();
  const std::unique_ptr<TSTree, decltype(&ts_tree_delete)> tree{
      parse_in_time(parser, text_.for_grammar), ts_tree_delete};
  if (!tree) ts_parser_reset(parser);
  nodes_ = tree ? flattened(ts_tree_root_node(tree.get())) : std::vector<Node>{{"program"}};
  parsed_ = tree && !ts_node_has_error(ts_tree_root_node(tree.get())) && readings_agree();
}

bool Script::readings_agree() const {
  std::size_t comments = 0;
  std::size_t documents = 0;
  for (const Node& node : nodes_) {
    if (node.kind == "heredoc_redirect") return false;
    if (node.kind == "comment" && !text_.comments.contains(node.begin)) return false;
    if (node.kind == "comment") ++comments;
    if (node.kind == "<" && document_at(node.begin)) ++documents;
  }
  return text_.is_understood && comments == text_.comments.size() &&
         documents == text_.documents.size();
}

const Node* Script::substitution_at(std::size_t offset) const {
  // Inside quotes, the grammar counts the blanks before one as part of it.
  auto node = std::ranges::upper_bound(nodes_, offset, {}, &Node::begin);
  for (const std::size_t begin = node == nodes_.begin() ? 0 : node[-1].begin;
       node != nodes_.begin() && node[-1].begin == begin;) {
    --node;
    if (one_of(node->kind, "*_substitution|arithmetic_expansion") &&
        text_.for_grammar.find_first_not_of(" \t\n", begin) == offset)
      return &*node;
  }
  return nullptr;
}

const Document* Script::document_at(std::size_t offset) const {
  const auto found = text_.documents.find(offset);
  return found == text_.documents.end() ? nullptr : &found->second;
}

}  // namespace tenter::shell
