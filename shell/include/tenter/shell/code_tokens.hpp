#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenter::shell {

/// Of the one-liners in `Command::code`.
enum class Language { python, javascript, ruby, perl, php };

struct Token {
  enum class Kind {
    name,
    /// Its text is its value, with a mark for what it interpolates.
    string,
    /// A string that a shell runs, in backticks.
    command,
    symbol,
  };

  Kind kind;
  std::string text;

  [[nodiscard]] bool is(std::string_view symbol) const {
    return kind == Kind::symbol && text == symbol;
  }
};

/// Tells code from its strings and comments, and no more. `::` and `->` come as `.`.
std::vector<Token> tokens_of(std::string_view code, Language language);

}  // namespace tenter::shell
