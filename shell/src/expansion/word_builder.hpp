#pragma once

#include "expansion/expansion.hpp"

namespace tenter::shell {

/// Puts the pieces of an expansion together. For arguments it also splits them, expands `{a,b}` and
/// marks wildcards; otherwise it gives exactly one word.
class WordBuilder {
 public:
  WordBuilder(bool makes_arguments, ExpansionHost& host)
      : makes_arguments_{makes_arguments}, host_{host} {}

  void add_quoted(const Word& piece);
  void add_unquoted(char c);
  /// The value of a variable or a substitution.
  void add_expanded(const Words& value, bool is_quoted);

  /// Whether a `~` here would stand for a home folder.
  [[nodiscard]] bool takes_tilde() const;

  [[nodiscard]] bool ends_in_slash() const;

  Words finish() &&;

 private:
  void end_word();
  void add_alternatives(std::string text, int depth);

  bool makes_arguments_;
  ExpansionHost& host_;
  Words words_;
  Word current_;
};

}  // namespace tenter::shell
