#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "syntax/prepared_text.hpp"

namespace tenter::shell {

/// A part of a script, with the names that tree-sitter's bash grammar gives it.
struct Node {
  std::string_view kind;
  /// Its role in its parent, such as `body`; often empty.
  std::string_view field;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  /// Its descendants follow it in memory, parents first.
  std::uint32_t descendants = 0;
  /// False for a keyword or an operator.
  bool named = false;

  [[nodiscard]] std::vector<const Node*> children() const;
  /// The first child in this role, or null.
  [[nodiscard]] const Node* child(std::string_view role) const;
};

/// Parsed shell code, with its continued lines joined.
class Script {
 public:
  explicit Script(std::string_view code);

  /// If not, there is still a tree of the parts that did parse.
  [[nodiscard]] bool parsed() const { return parsed_; }
  [[nodiscard]] const Node& root() const { return nodes_.front(); }
  [[nodiscard]] std::string_view source() const { return text_.source; }
  [[nodiscard]] std::string_view text(const Node& node) const {
    return source().substr(node.begin, node.end - node.begin);
  }

  /// The `$(…)`, `<(…)` or `$((…))` that starts at `offset`, or null.
  [[nodiscard]] const Node* substitution_at(std::size_t offset) const;

  /// The here-document whose `<<` stands at `offset`, or null. In the tree it is a `file_redirect`.
  [[nodiscard]] const Document* document_at(std::size_t offset) const;

 private:
  /// Whether the grammar saw comments and here-documents where `prepare_text` did.
  [[nodiscard]] bool readings_agree() const;

  PreparedText text_;
  std::vector<Node> nodes_;
  bool parsed_ = false;
};

}  // namespace tenter::shell
