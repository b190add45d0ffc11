#include "expansion/expansion.hpp"

#include <algorithm>
#include <utility>

#include "expansion/word_builder.hpp"
#include "words/lexing.hpp"
#include "words/limits.hpp"

namespace tenter::shell {
namespace {

constexpr int max_nested_parameters = 32;

/// `${name#pattern}` and its kin, for a pattern with no wildcard but `*`.
std::string without_affix(std::string_view value, std::string_view operation,
                          std::string_view pattern) {
  const bool at_start = operation.front() == '#';
  for (std::size_t i = 0; i <= value.size(); ++i) {
    const std::size_t size = operation.size() == 2 ? value.size() - i : i;
    if (at_start && fits(value.substr(0, size), pattern)) return std::string{value.substr(size)};
    if (!at_start && fits(value.substr(value.size() - size), pattern))
      return std::string{value.substr(0, value.size() - size)};
  }
  return std::string{value};
}

class Expander {
 public:
  Expander(const Script& script, std::string_view text, ExpansionHost& host)
      : script_{script}, rest_{text}, host_{host} {}

  Words expand(Expansion kind) {
    WordBuilder words{kind == Expansion::arguments, host_};
    in_document_ = kind == Expansion::document;
    if (kind == Expansion::document) {
      quoted(words, {});
    } else {
      unquoted(words, false);
    }
    return std::move(words).finish();
  }

 private:
  char take() {
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool consume(std::string_view prefix) {
    return rest_.starts_with(prefix) && !take(prefix.size()).empty();
  }

  /// Up to the next `closer`, which is consumed too.
  std::string_view take_until(char closer, bool escapable) {
    std::size_t size = 0;
    while (size < rest_.size() && rest_[size] != closer)
      size += escapable && rest_[size] == '\\' ? 2 : 1;
    const std::string_view taken = take(size);
    if (!consume({&closer, 1})) host_.misread();
    return taken;
  }

  void unquoted(WordBuilder& words, bool in_braces) {
    while (!rest_.empty() && (!in_braces || rest_.front() != '}')) {
      if (rest_.starts_with("<(") || rest_.starts_with(">(")) {
        words.add_quoted({"/dev/fd/63", substitution().source});
      } else if (rest_.starts_with("((")) {
        words.add_quoted(substitution());  // The grammar takes this command for a word.
      } else if (consume("$'")) {
        words.add_quoted({unescaped(take_until('\'', true))});
      } else if (consume("'")) {
        words.add_quoted({std::string{take_until('\'', false)}});
      } else if (consume("\"") || consume("$\"")) {
        quoted(words, "\"");
      } else if (consume("\\")) {
        words.add_quoted({rest_.empty() ? "\\" : std::string{take(1)}});
      } else if (words.takes_tilde() && consume("~")) {
        tilde(words);
      } else if (!expansion(words, false)) {
        plain(words, in_braces);
      }
    }
  }

  void plain(WordBuilder& words, bool in_braces) {
    const char c = take();
    if (!in_braces && holds("\n;&|<>()", c)) host_.misread();
    words.add_unquoted(c);
  }

  /// Up to `closer`, or with none to the end.
  void quoted(WordBuilder& words, std::string_view closer) {
    // Even an empty one makes a word, but not an empty list.
    if (!rest_.starts_with("$@")) words.add_quoted({});
    while (!rest_.empty()) {
      if (consume(closer)) return;
      if (expansion(words, true)) continue;
      const bool escapes = rest_.size() > 1 && rest_.front() == '\\' &&
                           (holds("$`\\", rest_[1]) || holds(closer, rest_[1]));
      if (escapes) take();
      words.add_quoted({std::string{take(rest_.find_first_of("$`\\\"", 1))}});
    }
    if (!closer.empty()) host_.misread();
  }

  void tilde(WordBuilder& words) {
    const std::string user{take(rest_.starts_with('+') ? 1 : name_length(rest_))};
    if (!rest_.empty() && !holds("/: \t,}", rest_.front())) {
      host_.doubt();
      words.add_quoted({'~' + user});
    } else if (user.empty() || user == "+") {
      words.add_quoted(joined(lookup(user.empty() ? "HOME" : "PWD").value_or(Words{})));
    } else {
      words.add_quoted({user == "root" ? "/root" : "/home/" + user});
    }
  }

  /// Returns whether one starts here.
  bool expansion(WordBuilder& words, bool is_quoted) {
    Words value;
    if (rest_.starts_with("$(") || rest_.starts_with("$[")) {
      value = {substitution()};
    } else if (consume("`")) {
      value = {backticks()};
    } else if (consume("${")) {
      value = braced_parameter();
    } else if (const std::size_t size = rest_.starts_with('$') ? parameter_length(1) : 0) {
      const std::string_view name = take(size + 1).substr(1);
      value = or_unknown(name, lookup(name));
      // Braces expand first, so `$a{1,2}` names other variables.
      if (!is_quoted && rest_.starts_with('{')) value = {Word::unknown()};
    } else {
      return false;
    }
    // If it may be empty after all, a slash beside it could leave just the folder above.
    if (std::exchange(met_doubtful_, false) &&
        (words.ends_in_slash() || one_of(rest_.substr(0, 2), "/*|\"/")))
      value = {Word::unknown()};
    words.add_expanded(value, is_quoted);
    return true;
  }

  Word substitution() {
    const auto offset = static_cast<std::size_t>(rest_.data() - script_.source().data());
    if (const Node* node = script_.substitution_at(offset)) {
      take(node->end - offset);
      return host_.substitute(*node);
    }
    // The grammar has not seen it, as in a here-document, so parentheses are counted.
    host_.doubt();
    take(2);
    std::size_t size = 0;
    for (int open = 1; size < rest_.size(); ++size) {
      if (holds("'\"", rest_[size]))
        size = std::min(rest_.find(rest_[size], size + 1), rest_.size() - 1);
      if (rest_[size] == '(') ++open;
      if (rest_[size] == ')' && --open == 0) break;
    }
    const std::string_view code = take(size);
    if (!consume(")")) host_.misread();
    const bool is_arithmetic = code.starts_with('(') && !holds(code, "$(") && !holds(code, '`');
    return is_arithmetic ? Word{{mark::some_name}} : host_.substitute(std::string{code});
  }

  Word backticks() {
    if (in_document_ || depth_ > 0) host_.doubt();
    const std::string_view written = take_until('`', true);
    std::string code;
    for (std::size_t i = 0; i < written.size(); ++i) {
      if (written[i] == '\\' && i + 1 < written.size() && holds("$`\\", written[i + 1])) ++i;
      code += written[i];
    }
    return host_.substitute(std::move(code));
  }

  [[nodiscard]] std::size_t parameter_length(std::size_t from) const {
    const std::string_view text = rest_.substr(from);
    if (!text.empty() && holds("0123456789@*#?$!-", text.front())) return 1;
    return name_length(text);
  }

  std::optional<Words> lookup(std::string_view name) {
    const bool is_position = name.size() == 1 && name[0] >= '1' && name[0] <= '9';
    auto variable = host_.copy_of_variable(is_position || name == "*" ? "@" : name);
    if (!variable) return std::nullopt;
    if (variable->doubtful) host_.doubt();
    met_doubtful_ |= variable->doubtful;
    Words& value = variable->value;
    if (!is_position) return std::move(value);
    const auto index = static_cast<std::size_t>(name[0] - '1');
    return index < value.size() ? std::optional{Words{value[index]}} : std::nullopt;
  }

  Words or_unknown(std::string_view name, std::optional<Words> value) {
    if (value) return std::move(*value);
    host_.note_unset(name);
    return {Word::unknown()};
  }

  Words braced_parameter() {
    if (++depth_ > max_nested_parameters) host_.spend(SIZE_MAX);
    const bool is_length = !rest_.starts_with("#}") && consume("#");
    const std::string_view name = take(parameter_length(0));
    if (!consume("[@]")) consume("[*]");
    std::string_view operation;
    for (const char* known : {":-", ":=", ":?", ":+", "-", "=", "?", "+", "##", "#", "%%", "%"}) {
      if (operation.empty() && consume(known)) operation = known;
    }
    const bool has_operand = !rest_.starts_with('}');
    WordBuilder builder{false, host_};
    unquoted(builder, true);
    if (!consume("}")) host_.misread();
    --depth_;

    if (operation.empty() && has_operand) {
      host_.doubt();  // An index, an offset or `${!name}` can run code that a variable holds.
      return {Word::unknown()};
    }
    if (is_length) return {{{mark::some_name}}};
    return apply(name, operation, std::move(builder).finish().front());
  }

  Words apply(std::string_view name, std::string_view operation, const Word& operand) {
    std::optional<Words> value = lookup(name);
    if (operation.ends_with('?') || operation.ends_with('-')) met_doubtful_ = false;
    if (operation.empty() || operation.back() == '?') return or_unknown(name, std::move(value));
    const Word whole = value ? joined(*value) : Word::unknown();
    if (holds_any(operation, "#%")) {
      if (holds_any(whole.text + operand.text, std::string{mark::all} + "?[")) host_.doubt();
      host_.spend(whole.text.size() * (1 + whole.text.size() / 64));
      return {{without_affix(whole.text, operation, operand.text), whole.source}};
    }
    if (!value) host_.doubt();  // The environment may yet hold it.
    const bool is_set = value && (operation.front() != ':' || !whole.text.empty());
    if (operation.back() == '+') return {is_set ? operand : Word{}};
    if (is_set) return std::move(*value);
    if (operation.back() == '=') host_.scope().assign(std::string{name}, {operand});
    return {operand};
  }

  const Script& script_;
  std::string_view rest_;
  ExpansionHost& host_;
  int depth_ = 0;
  bool in_document_ = false;
  bool met_doubtful_ = false;
};

}  // namespace

std::optional<Variable> ExpansionHost::copy_of_variable(std::string_view name) {
  constexpr std::size_t bytes_per_cost = 16;
  std::optional<Variable> variable = scope().find(name);
  if (!variable) return variable;
  for (const Word& word : variable->value) spend(entry_cost + word.text.size() / bytes_per_cost);
  return variable;
}

Words expand(const Script& script, std::size_t begin, std::size_t end, Expansion kind,
             ExpansionHost& host) {
  return Expander{script, script.source().substr(begin, end - begin), host}.expand(kind);
}

}  // namespace tenter::shell
