#pragma once

#include "expansion/scope.hpp"

namespace tenter::shell {

/// What expanding a word needs from whoever follows the script.
class ExpansionHost {
 public:
  virtual ~ExpansionHost() = default;

  [[nodiscard]] virtual Scope& scope() = 0;
  /// These follow a substitution's commands, and give their output.
  virtual Word substitute(const Node& substitution) = 0;
  virtual Word substitute(std::string code) = 0;

  virtual void note_unset(std::string_view variable) = 0;
  /// The word may be another, or run something unseen.
  virtual void doubt() = 0;
  /// The grammar has read the text otherwise than bash would.
  virtual void misread() = 0;
  /// Throws once the script has cost too much.
  virtual void spend(std::size_t bytes) = 0;

  /// `Scope::find`, at a price: a copy takes time even if little of it goes into a word.
  std::optional<Variable> copy_of_variable(std::string_view name);
};

enum class Expansion {
  /// Split at blanks, with braces and wildcards.
  arguments,
  /// One word, as on the right of an assignment.
  value,
  /// The body of a here-document, in which quotes are plain text.
  document,
};

/// Expands a stretch of `script` as bash would. The grammar misses some substitutions and splits
/// some words, so this reads the source itself, and asks the tree only where `$(` ends.
Words expand(const Script& script, std::size_t begin, std::size_t end, Expansion kind,
             ExpansionHost& host);

}  // namespace tenter::shell
