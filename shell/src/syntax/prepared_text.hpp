#pragma once

#include <map>
#include <set>
#include <string>

namespace tenter::shell {

struct Document {
  /// Of its body.
  std::size_t begin = 0;
  std::size_t end = 0;
  /// Its delimiter is quoted, which leaves the body as it is.
  bool is_literal = false;
};

/// Shell code, made ready for the grammar. That only has to find the structure, since words are
/// read from the source; so it is spared what it reads otherwise than bash does.
struct PreparedText {
  /// With continued lines joined, and ending in a line break.
  std::string source;
  /// Of the same length. A here-document is a plain `<` here, and its body is blank.
  std::string for_grammar;
  /// By where their `<<` stands.
  std::map<std::size_t, Document> documents;
  /// Where they start.
  std::set<std::size_t> comments;
  bool is_understood = true;
};

PreparedText prepare_text(std::string_view code);

}  // namespace tenter::shell
