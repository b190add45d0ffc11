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

/// The quote that is open at the end of `code`, or 0.
char open_quote(std::string_view code) {
  char quote = 0;
  for (std::size_t i = 0; i < code.size(); ++i) {
    if (code[i] == '\\' && quote != '\'') {
      ++i;
    } else if (code[i] == quote) {
      quote = 0;
    } else if (quote == 0 && (code[i] == '\'' || code[i] == '"')) {
      quote = code[i];
    }
  }
  return quote;
}

/// `words` as they must be written after `code`, for the shell to take them as they are.
std::string quoted_after(std::string_view code, Words words) {
  const char quote = open_quote(code);
  if (quote != 0) words = {boost::join(words, " ")};
  for (std::string& word : words) {
    if (is_plain_argument(word)) continue;
    word = single_quoted(word);
    if (quote != 0) word = fmt::format("{0}{1}{0}", quote, word);
  }
  return boost::join(words, " ");
}

class Expander {
 public:
  Expander(const CustomCommand& command, std::string_view arguments)
      : names_{command.argument_names}, arguments_{arguments}, words_{words_of(arguments)} {
    // Claude Code once counted from $1, and now counts from $0. Files of both kinds are in use.
    static const RE2 counts_from_zero{R"(\$0(?:[^\d.]|\.\D|\.?$)|\$ARGUMENTS\[)"};
    first_number_ = RE2::PartialMatch(command.body, counts_from_zero) ? 0 : 1;
  }

  std::string filled(std::string_view text, bool is_code) {
    static const RE2 placeholder{R"(\$(?:ARGUMENTS\[\d{1,3}\]|\w+))"};
    std::string done;
    while (const auto found = take_match(text, placeholder, done)) {
      const std::string name{found->substr(1)};
      const std::optional<Words> words = words_for(name);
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
  static const RE2 shell_command{R"((?ms)^ *```!\s.*?```|(?:^|\s)!`[^`\n]+`)"};
  Expander expander{command, arguments};
  Expansion expansion;
  for (std::string_view rest = command.body; !rest.empty();) {
    std::string before;
    const auto found = take_match(rest, shell_command, before);
    expansion.prompt += expander.filled(before, false);
    if (!found) break;
    std::string_view code = found->substr(found->find('!') + 1);
    if (code.starts_with('`')) code.remove_prefix(1);
    code = trimmed(code.substr(0, code.find_last_not_of('`') + 1));
    expansion.commands.push_back(expander.filled(code, true));
    expansion.prompt +=
        fmt::format("{}[the output of `{}`, above]", found->substr(0, found->find_first_of("!`")),
                    expansion.commands.back());
  }
  if (!arguments.empty() && !expander.has_used_arguments)
    expansion.prompt += fmt::format("\n\nARGUMENTS: {}", arguments);
  return expansion;
}

}  // namespace tenter
