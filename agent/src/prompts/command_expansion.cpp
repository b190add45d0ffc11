#include "prompts/command_expansion.hpp"

#include <algorithm>
#include <optional>
#include <span>

#include <boost/algorithm/string/join.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/io/strings.hpp>

#include "text/shell_quoting.hpp"

namespace tenter {
namespace {

using Words = std::vector<std::string>;

/// Quotes hold words together. An apostrophe inside a word is no quote.
Words words_of(std::string_view text) {
  static const RE2 word{R"re(\s*(?:"([^"]*)"|'([^']*)'|(\S+)))re"};
  Words words;
  re2::StringPiece rest{text.data(), text.size()};
  for (std::string a, b, c; RE2::Consume(&rest, word, &a, &b, &c);)
    words.push_back(a.append(b).append(c));
  return words;
}

/// Finds the next match in `text`, moves what stands before it to `done`, and takes both off.
std::optional<std::string_view> take_match(std::string_view& text, const RE2& pattern,
                                           std::string& done) {
  re2::StringPiece match;
  if (!pattern.Match({text.data(), text.size()}, 0, text.size(), RE2::UNANCHORED, &match, 1)) {
    done += std::exchange(text, {});
    return std::nullopt;
  }
  const auto start = static_cast<std::size_t>(match.data() - text.data());
  const std::string_view found = text.substr(start, match.size());
  done += text.substr(0, start);
  text.remove_prefix(start + found.size());
  return found;
}

bool starts_comment(std::string_view code, std::size_t at) {
  return code[at] == '#' &&
         (at == 0 || std::string_view{" \t\n;&|("}.find(code[at - 1]) != std::string_view::npos);
}

/// The quote that is open at the end of `code`, `#` in a comment, or 0.
char open_quote(std::string_view code) {
  std::vector<char> quotes{0};  // Each pair of parentheses has its own.
  for (std::size_t i = 0; i < code.size(); ++i) {
    char& quote = quotes.back();
    if (quote == '#' || quote == '\'') {
      if (code[i] == (quote == '#' ? '\n' : quote)) quote = 0;
    } else if (code[i] == '\\') {
      ++i;
    } else if (code.substr(i).starts_with("$(")) {
      quotes.push_back(0);
      ++i;
    } else if (quote == '"') {
      if (code[i] == quote) quote = 0;
    } else if (code[i] == '(') {
      quotes.push_back(0);
    } else if (code[i] == ')' && quotes.size() > 1) {
      quotes.pop_back();
    } else if (code[i] == '\'' || code[i] == '"' || starts_comment(code, i)) {
      quote = code[i];
    }
  }
  return quotes.back();
}

/// `words` as they must be written after `code`, for the shell to take them as they are.
std::string quoted_after(std::string_view code, Words words) {
  const char quote = open_quote(code);
  if (quote == '#') return {};  // A line break in a word would end the comment.
  if (quote != 0) words = {boost::join(words, " ")};
  for (std::string& word : words) {
    if (is_plain_argument(word)) continue;
    word = single_quoted(word);
    if (quote != 0) word = fmt::format("{0}{1}{0}", quote, word);
  }
  return boost::join(words, " ");
}

/// Whether a `$0` between these parts of shell code belongs to a quoted program, such as awk's.
bool is_in_program(std::string_view before, std::string_view after) {
  return open_quote(before) == '\'' && !(before.ends_with('\'') && after.starts_with('\''));
}

/// A stretch of a command's file, and the shell command that ends it.
struct Section {
  std::string prose;
  std::optional<std::string_view> code;
};

std::vector<Section> sections_of(std::string_view body) {
  static const RE2 shell_command{R"((?ms)^ *```!\s.*?```|(?:^|\s)!`[^`\n]+`)"};
  std::vector<Section> sections;
  while (!body.empty()) {
    Section& section = sections.emplace_back();
    const auto found = take_match(body, shell_command, section.prose);
    if (!found) break;
    section.prose += found->substr(0, found->find_first_of("!`"));
    std::string_view code = found->substr(found->find('!') + 1);
    if (code.starts_with('`')) code.remove_prefix(1);
    section.code = trimmed(code.substr(0, code.find_last_not_of('`') + 1));
  }
  return sections;
}

/// Claude Code once counted from $1, and now counts from $0. Files of both kinds are in use.
bool counts_from_zero(const Section& section) {
  static const RE2 sign{R"(\$0(?:[^\d.]|\.\D|\.?$)|\$ARGUMENTS\[)"};
  if (RE2::PartialMatch(section.prose, sign)) return true;
  std::string_view code = section.code.value_or("");
  for (std::string before; const auto found = take_match(code, sign, before); before += *found) {
    if (!found->starts_with("$0") || !is_in_program(before, found->substr(2))) return true;
  }
  return false;
}

class Expander {
 public:
  Expander(const CustomCommand& command, std::string_view arguments, std::size_t first_number)
      : names_{command.argument_names},
        arguments_{arguments},
        words_{words_of(arguments)},
        first_number_{first_number} {}

  std::string filled(std::string_view text, bool is_code) {
    static const RE2 placeholder{R"(\$(?:ARGUMENTS\[\d{1,3}\]|\w+))"};
    std::string done;
    while (const auto found = take_match(text, placeholder, done)) {
      const std::string name{found->substr(1)};
      std::optional<Words> words = words_for(name);
      if (is_code && name == "0" && is_in_program(done, text)) words.reset();
      has_used_arguments |= words.has_value();
      if (!words) {
        done += *found;
      } else if (is_code) {
        done += quoted_after(done, *words);
      } else {
        done += name == "ARGUMENTS" ? std::string{arguments_} : boost::join(*words, " ");
      }
    }
    return done;
  }

  bool has_used_arguments = false;

 private:
  /// Nothing for what is no placeholder, such as `$HOME`, or a `$5` with no fifth argument.
  [[nodiscard]] std::optional<Words> words_for(const std::string& name) const {
    static const RE2 indexed{R"(ARGUMENTS\[(\d+)\])"};
    static const RE2 numbered{R"((\d{1,2}))"};
    if (name == "ARGUMENTS") return words_;
    std::size_t index = 0;
    if (RE2::FullMatch(name, numbered, &index)) {
      index -= first_number_;
      if (index >= words_.size()) return std::nullopt;
    } else if (!RE2::FullMatch(name, indexed, &index)) {
      index = static_cast<std::size_t>(std::ranges::find(names_, name) - names_.begin());
      if (index == names_.size()) return std::nullopt;
    }
    return index < words_.size() ? Words{words_[index]} : Words{};
  }

  std::span<const std::string> names_;
  std::string_view arguments_;
  Words words_;
  std::size_t first_number_;
};

}  // namespace

Expansion expand(const CustomCommand& command, std::string_view arguments) {
  const std::vector<Section> sections = sections_of(command.body);
  Expander expander{command, arguments, std::ranges::any_of(sections, counts_from_zero) ? 0U : 1U};
  Expansion expansion;
  for (const auto& [prose, code] : sections) {
    expansion.prompt += expander.filled(prose, false);
    if (!code) break;
    expansion.commands.push_back(expander.filled(*code, true));
    expansion.prompt += fmt::format("[the output of `{}`, above]", expansion.commands.back());
  }
  if (!arguments.empty() && !expander.has_used_arguments)
    expansion.prompt += fmt::format("\n\nARGUMENTS: {}", arguments);
  return expansion;
}

}  // namespace tenter
