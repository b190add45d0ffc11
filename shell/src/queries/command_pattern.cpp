#include <algorithm>
#include <utility>

#include <tenter/io/strings.hpp>
#include <tenter/shell/arguments.hpp>
#include <tenter/shell/command_pattern.hpp>
#include <tenter/shell/paths.hpp>

#include "words/lexing.hpp"

namespace tenter {
namespace {

using namespace shell;

constexpr char wildcard = '\0';
constexpr std::string_view any_arguments{" \0", 2};

std::string text_of(std::span<const Word> words) {
  return as_written(joined(words).text);
}

/// By its program's bare name, and for git from the subcommand on.
std::string plain_text(const Command& command) {
  return command.args.empty() ? command.program : command.program + ' ' + text_of(command.args);
}

/// Drops quotes and repeated blanks, as the shell does.
std::string normalised(std::string_view text, bool has_wildcards) {
  std::string out;
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\' && i + 1 < text.size() &&
        (text[i + 1] == '*' || (quote == 0 && holds(" ()\\;", text[i + 1])))) {
      out += text[++i];
    } else if (holds("'\"", c) && (quote == 0 || quote == c)) {
      quote = quote == 0 ? c : char{0};
    } else if (c != ' ' || quote != 0 || !out.ends_with(' ')) {
      out += c == '*' && has_wildcards ? wildcard : c;
    }
  }
  return out;
}

/// People carry the colon of `rm:*` over to the words before it. One in a URL, or that follows no
/// word, is meant as it stands.
std::string with_spaces_for_colons(std::string text) {
  for (std::size_t i = 1; i + 1 < text.size(); ++i) {
    if (text[i] == ':' && !holds(" *:", text[i - 1]) && !text.substr(i + 1, 2).starts_with("//"))
      text[i] = ' ';
  }
  return text;
}

/// `pip3` is `pip`.
std::string_view without_version(std::string_view program) {
  return program.substr(0, program.find_last_not_of("0123456789.") + 1);
}

std::string with_synonyms(const std::string& option) {
  for (const char* synonyms : {"-r|-R|--recursive", "-f|--force", "install|i"}) {
    if (one_of(option, synonyms)) return synonyms;
  }
  return option;
}

std::string shape_of(std::span<const Word> words) {
  std::string shape;
  bool is_open = false;
  for (const Word& word : words) {
    std::string text = word.text;
    std::ranges::replace(text, wildcard, '*');
    if (text == "*") {
      is_open = true;
    } else if (!text.starts_with('-') || text.size() == 1) {
      shape += (std::exchange(is_open, false) ? "... " : "") + with_synonyms(text) + ' ';
    } else if (text.starts_with("--") || text.size() > 4 || holds(text, '*')) {
      if (text != "--") shape += with_synonyms(text) + ' ';
    } else {
      for (const char letter : text.substr(1)) shape += with_synonyms({'-', letter}) + ' ';
    }
  }
  return is_open ? shape : shape + '$';
}

}  // namespace

CommandPattern::CommandPattern(std::string_view text) : written_{trimmed(text)} {
  if (written_.ends_with(":*")) written_.replace(written_.size() - 2, 1, " ");
  pattern_ = normalised(written_, true);
  if (const std::string spaced = with_spaces_for_colons(written_); spaced != written_)
    spaced_ = std::make_shared<const CommandPattern>(spaced);
  const Words words = split({pattern_}, " ");
  if (words.empty() || holds_any(pattern_, "|!=")) return;
  program_ = words[0].text;
  shape_ = shape_of(std::span{words}.subspan(1));
}

bool CommandPattern::fits(std::string_view text) const {
  const std::string_view pattern = pattern_;
  return shell::fits(text, pattern, wildcard) ||
         (pattern.ends_with(any_arguments) &&
          shell::fits(text, pattern.substr(0, pattern.size() - any_arguments.size()), wildcard));
}

bool CommandPattern::could_fit(std::string_view text) const {
  const auto unknown = text.find_first_of(mark::unknowns);
  if (unknown == std::string_view::npos) return false;
  const std::string_view start = std::string_view{pattern_}.substr(0, pattern_.find(wildcard));
  if (unknown >= start.size() || !start.starts_with(text.substr(0, unknown))) return false;
  // In the middle it stands for one word, and at the end for all that is missing.
  const auto word_end = text.find(' ', unknown);
  if (word_end == std::string_view::npos) return true;
  const std::string filled =
      std::string{start.substr(0, start.find(' ', unknown))}.append(text.substr(word_end));
  return fits(filled) || (filled != text && could_fit(filled));
}

Match CommandPattern::catches(const Command& command) const {
  const std::span<const Word> words = command.words;
  const std::string plain = plain_text(command);
  if (fits(plain) || fits(text_of(words)) || fits(text_of(words.subspan(command.assignments))))
    return Match::yes;
  if (!shape_.empty() && without_version(command.program) == without_version(program_)) {
    const Arguments args{command.args};
    // With no option named, an exact rule is not about the forms that have some.
    const bool is_exact = shape_.ends_with('$') && !holds(pattern_, " -");
    if (args.fit(shape_) && !(is_exact && args.has_options())) return Match::yes;
  }
  if (spaced_ &&
      (spaced_->catches(command) == Match::yes || spaced_->fits(with_spaces_for_colons(plain))))
    return Match::yes;
  // A script that an interpreter runs has a name that is not known more often than not.
  const bool could = could_fit(plain) || (spaced_ && spaced_->could_fit(plain));
  return !command.implied && could ? Match::maybe : Match::no;
}

Match CommandPattern::catches(std::string_view code, const Analysis& analysis) const {
  const bool spans_commands = holds_any(pattern_, "|&;<>$~");
  if ((spans_commands || !analysis.problem.empty()) && fits(normalised(trimmed(code), false)))
    return Match::yes;
  return analysis.problem.empty() ? Match::no : Match::maybe;
}

bool CommandPattern::allows(const Command& command, std::string_view root) const {
  const std::span<const Word> words = command.words;
  if (holds(words[command.assignments].text, ' ')) return false;
  if (fits(text_of(words))) return true;
  const bool has_harmless_variables =
      std::ranges::all_of(words.first(command.assignments), is_harmless_variable, &Word::text);
  if (has_harmless_variables && fits(text_of(words.subspan(command.assignments)))) return true;
  return !command.altered && is_within(command.directory, root) && fits(plain_text(command));
}

bool CommandPattern::spells(std::string_view code) const {
  return written_ == exact_pattern(code);
}

std::optional<std::vector<std::size_t>> patterns_allowing(
    std::span<const CommandPattern* const> patterns, const Analysis& analysis,
    std::string_view root) {
  if (!analysis.complete) return std::nullopt;
  std::vector<std::size_t> needed;
  std::vector<bool> allowed;
  for (const Command& command : analysis.commands) {
    const auto pattern = std::ranges::find_if(patterns, [&](const CommandPattern* candidate) {
      return candidate->allows(command, root);
    });
    const bool is_implied = command.parent != no_command && (command.implied || command.remote) &&
                            allowed[command.parent];
    allowed.push_back(is_implied || pattern != patterns.end());
    if (!allowed.back() && !command.only_reads) return std::nullopt;
    if (pattern != patterns.end())
      needed.push_back(static_cast<std::size_t>(pattern - patterns.begin()));
  }
  return needed;
}

std::string exact_pattern(std::string_view code) {
  std::string pattern;
  for (const char c : trimmed(code)) {
    if (c == '*') pattern += '\\';
    pattern += c;
  }
  return pattern;
}

std::string pattern_for(const Command& command) {
  constexpr std::string_view has_subcommands =
      "git|npm|pnpm|yarn|bun|deno|npx|cargo|go|make|just|pip|pip3|uv|poetry|bundle|gh|dotnet|mix|"
      "mvn|gradle|gradlew|docker|kubectl";
  constexpr std::string_view harmless_with_any_arguments =
      "mkdir|touch|pytest|jest|vitest|tsc|eslint|prettier|ruff|mypy|cmake|ctest|ninja|rspec";
  const std::span<const Word> words = command.words;
  std::size_t kept = command.assignments + 1;
  const auto is_plain = [&] {
    return kept < words.size() && !words[kept].text.empty() && name_length(words[kept].text) > 0;
  };
  bool is_open = one_of(command.program, harmless_with_any_arguments);
  const auto next_is = [&](std::size_t ahead, std::string_view choices) {
    return kept + ahead < words.size() && one_of(words[kept + ahead].text, choices);
  };
  if (without_version(command.program) == "python" && next_is(0, "-m") &&
      (next_is(1, harmless_with_any_arguments) || next_is(1, "unittest"))) {
    is_open = true;
    kept += 2;
  } else if (command.program == "node" && next_is(0, "--test")) {
    is_open = true;
    ++kept;
  } else if (one_of(command.program, has_subcommands)) {
    do {
      is_open = is_plain();
      kept += is_open ? 1 : 0;
    } while (is_open && one_of(words[kept - 1].text, "run|exec|x|dlx|compose"));
  }
  const std::string text = text_of(is_open ? words.first(kept) : words);
  if (holds_any(text, mark::unknowns)) return {};
  return exact_pattern(text) + (is_open ? " *" : "");
}

}  // namespace tenter
