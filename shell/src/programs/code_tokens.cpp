#include <algorithm>

#include <tenter/io/environment.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/code_tokens.hpp>
#include <tenter/shell/word.hpp>

#include "words/lexing.hpp"

namespace tenter::shell {
namespace {

std::string interpolated(std::string_view text, std::string_view opener) {
  std::string value;
  for (auto at = text.find(opener); !opener.empty() && at != text.npos; at = text.find(opener)) {
    value += text.substr(0, at);
    text.remove_prefix(at);
    const std::string_view expression = take_field(text, "}");
    const bool is_home = holds(expression, "HOME") || holds(expression, "home");
    value += is_home ? home_folder() : std::string{mark::some_name};
  }
  return unescaped(value += text);
}

class Lexer {
 public:
  Lexer(std::string_view code, Language language) : rest_{code}, language_{language} {}

  std::vector<Token> tokens() && {
    while (!rest_.empty()) {
      const char c = rest_.front();
      if (rest_.starts_with(language_ == Language::javascript ? "//" : "#")) {
        take_field(rest_, "\n");
      } else if (holds("'\"`", c)) {
        string();
      } else if (rest_.starts_with("%x(") || rest_.starts_with("qx(")) {
        rest_.remove_prefix(3);
        add(Token::Kind::command, take_field(rest_, ")"));
      } else if (const std::size_t size = name_length(rest_)) {
        add(Token::Kind::name, take(size));
      } else if (rest_.starts_with("::") || rest_.starts_with("->")) {
        take(2);
        add(Token::Kind::symbol, ".");
      } else if (take(1); !holds(" \t\r$", c)) {
        const bool concatenates = c == '.' && language_ >= Language::perl;
        add(Token::Kind::symbol, concatenates ? "+" : std::string{c});
      }
    }
    return std::move(tokens_);
  }

 private:
  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void add(Token::Kind kind, std::string_view text) {
    tokens_.push_back({kind, std::string{text}});
  }

  void string() {
    const char quote = rest_.front();
    const bool is_triple =
        language_ == Language::python && rest_.starts_with(std::string(3, quote));
    const std::string_view closer = take(is_triple ? 3 : 1);
    std::size_t size = 0;
    while (size < rest_.size() && !rest_.substr(size).starts_with(closer))
      size += rest_[size] == '\\' ? 2 : 1;
    const std::string text = interpolated(take(size), opener_within(quote));
    take(closer.size());
    add(quote == '`' && language_ >= Language::ruby ? Token::Kind::command : Token::Kind::string,
        text);
  }

  /// What starts an interpolation in such a string. Drops Python's prefix.
  std::string_view opener_within(char quote) {
    if (language_ == Language::javascript) return quote == '`' ? "${" : "";
    if (language_ == Language::ruby) return quote == '\'' ? "" : "#{";
    if (language_ != Language::python) return quote == '\'' ? "" : "$ENV{";
    if (tokens_.empty() || tokens_.back().kind != Token::Kind::name ||
        !one_of(tokens_.back().text, "f|r|b|u|rb|br|rf|fr"))
      return "";
    const bool formats = holds(tokens_.back().text, 'f');
    tokens_.pop_back();
    return formats ? "{" : "";
  }

  std::string_view rest_;
  Language language_;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokens_of(std::string_view code, Language language) {
  return Lexer{code, language}.tokens();
}

}  // namespace tenter::shell
