#include "syntax/prepared_text.hpp"

#include <algorithm>
#include <utility>

#include <tenter/shell/word.hpp>

#include "text/slices.hpp"
#include "words/lexing.hpp"
#include "words/limits.hpp"

namespace tenter::shell {
namespace {

/// An ordinary character of a word, to the grammar.
constexpr char plain = '.';
/// The grammar's memory can grow with the square of their number.
constexpr int max_pipes = 2500;

/// Knows just enough to tell code from quotes. `Script` checks that the grammar agrees.
class Preparer {
 public:
  explicit Preparer(std::string_view code) : rest_{code} {}

  PreparedText prepare() && {
    while (!rest_.empty()) {
      if (rest_.starts_with("\\\n")) {
        rest_.remove_prefix(2);
      } else if (rest_.front() == '\\') {
        escape();
      } else if (!expansion()) {
        inside('"') ? in_quotes() : in_code();
      }
    }
    if (!text_.source.ends_with('\n')) emit("\n", "\n");
    std::ranges::replace_if(
        text_.for_grammar,
        [](unsigned char c) { return c >= 0x7F || (c < ' ' && c != '\n' && c != '\t'); }, plain);
    return std::move(text_);
  }

 private:
  struct Pending {
    std::size_t at;
    std::string delimiter;
    bool is_literal;
    bool strips_tabs;
  };

  [[nodiscard]] bool inside(char closer) const { return closers_.ends_with(closer); }

  void emit(std::string_view source, std::string_view for_grammar) {
    text_.source += source;
    text_.for_grammar += for_grammar;
  }

  void copy(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    emit(taken, taken);
    rest_.remove_prefix(taken.size());
    at_word_start_ = taken.size() == 1 && holds(" \t\n;&|()<>", taken.front());
  }

  void mask(std::size_t count, char with = plain) {
    const std::size_t start = text_.for_grammar.size();
    copy(count);
    std::fill(text_.for_grammar.begin() + static_cast<std::ptrdiff_t>(start),
              text_.for_grammar.end(), with);
  }

  /// From here, past the opener, to the `closer`; or to the end.
  [[nodiscard]] std::size_t length_until(char closer, std::size_t opener, bool escapable) const {
    std::size_t at = opener;
    while (at < rest_.size() && rest_[at] != closer) at += escapable && rest_[at] == '\\' ? 2 : 1;
    return std::min(at, rest_.size());
  }

  void masked_until(char closer, std::size_t opener, bool escapable, char with = plain) {
    const std::size_t length = length_until(closer, opener, escapable);
    copy(opener);
    mask(length - opener, with);
    copy(1);
    at_word_start_ = false;
  }

  void escape() {
    mask(2);
    at_word_start_ = false;
  }

  void open(std::size_t opener, std::string_view closers) {
    closers_ += closers;
    copy(opener);
    at_word_start_ = closers == ")";
  }

  /// The grammar does not know all of its operators, and need not, unless a command stands in it.
  void open_arithmetic(std::size_t opener) {
    open(opener, arithmetic);
    const std::size_t end = rest_.find_first_of("()`;'\"\\\n");
    if (end != std::string_view::npos && rest_.substr(end).starts_with("))")) mask(end, 'x');
  }

  bool expansion() {
    if (rest_.starts_with("`")) {
      // The code in it is parsed by itself later.
      const std::size_t length = length_until('`', 1, true);
      length < rest_.size() ? mask(length + 1) : copy(1);
    } else if (rest_.starts_with("$((")) {
      open_arithmetic(3);
    } else if (rest_.starts_with("$(")) {
      open(2, "$");
      at_word_start_ = true;
    } else if (rest_.starts_with("${")) {
      const std::size_t end = rest_.find_first_of("}{'\"`(\\\n", 2);
      if (end == std::string_view::npos || rest_[end] != '}') {
        open(2, "}");
      } else {
        inside(arithmetic.front()) ? mask(end + 1, 'x') : masked_until('}', 2, false, 'x');
      }
    } else if (rest_.starts_with("$$") || rest_.starts_with("$#")) {
      copy(2);
    } else if (rest_.starts_with('$') && name_length(rest_.substr(1, 1)) == 0 &&
               !holds_any(rest_.substr(1, 1),
                          inside('"') ? "0123456789@*?!-[" : "0123456789@*?!-['\"")) {
      mask(1);  // as in `grep x$`
    } else {
      return false;
    }
    return true;
  }

  void in_quotes() {
    if (rest_.front() != '"') return copy(rest_.find_first_of("\"\\$`", 1));
    closers_.pop_back();
    copy(1);
  }

  /// The grammar would take the start of `fi'n'd` for a keyword.
  void mask_keyword_before_quote() {
    const std::string_view tail = tail_of(text_.for_grammar, 6);
    if (one_of(tail.substr(tail.find_last_of(" \t\n;&|(") + 1), "fi|do|done|then|else|elif|esac"))
      text_.for_grammar.back() = plain;
  }

  void in_code() {
    const char c = rest_.front();
    if (c == '\'' || c == '"') mask_keyword_before_quote();
    const bool is_command = !inside('}') && !inside(arithmetic.front());
    if (c == '\'' || rest_.starts_with("$'")) {
      masked_until('\'', c == '$' ? 2 : 1, c == '$');
    } else if (c == '"') {
      open(1, "\"");
    } else if (c == '(' || c == ')' || (c == '}' && inside('}'))) {
      bracket(c);
    } else if (!is_command) {
      copy(1);
    } else if (c == '#' && at_word_start_) {
      comment();
    } else if (c == '<') {
      redirect();
    } else if (c == '\n') {
      line_break();
    } else {
      command_text(c);
    }
  }

  void start_stage() {
    if (++pipe_count_ > max_pipes) throw PastLimit{"it has over 2,500 pipes"};
    pipes_.insert(closers_.size());
  }

  void command_text(char c) {
    if (c == '|' && !rest_.starts_with("||")) start_stage();
    if (c == ';') pipes_.erase(closers_.size());
    if (rest_.starts_with("||")) return copy(2);
    const std::string_view word =
        rest_.substr(0, 3).substr(0, rest_.substr(0, 3).find_first_of(" \t\n;&|)"));
    if (at_word_start_ && one_of(word, "[[|]]")) in_test_ = word == "[[";
    // After a name, the grammar takes these for the operators that they are in `${name#x}`.
    if (holds("%#@?:", c) && !text_.source.ends_with('$')) return mask(1);
    // `[` is a command like any other, and the rest are then its plain arguments.
    const bool misleads = at_word_start_ && !in_test_ && one_of(word, "[|]|==|=~");
    misleads ? mask(word.size()) : copy(1);
  }

  /// After a pipeline of three, the grammar takes the next line for more arguments.
  bool ends_pipeline() {
    if (!pipes_.contains(closers_.size()) || in_test_) return false;
    const std::string_view text = text_.for_grammar;
    const std::string_view before = text.substr(0, text.find_last_not_of(" \t") + 1);
    const std::string_view word =
        tail_of(before, 6).substr(tail_of(before, 6).find_last_of(" \t\n|") + 1);
    if (before.ends_with('|') || before.ends_with('\n') || before.ends_with("&&")) return false;
    pipes_.erase(closers_.size());
    return !one_of(word, "*&|{|if|while|until|in") && !rest_.starts_with("\n;");
  }

  void line_break() {
    ends_pipeline() ? mask(1, ';') : copy(1);
    documents();
  }

  void comment() {
    const std::size_t length = length_until('\n', 1, false);
    if (pipes_.contains(closers_.size())) return mask(length, ' ');
    text_.comments.insert(text_.source.size());
    copy(1);
    mask(length - 1);
  }

  void bracket(char c) {
    if (c == '(' && !inside('}')) {
      if (rest_.starts_with("((") && at_word_start_) return open_arithmetic(2);
      open(1, inside(arithmetic.front()) ? arithmetic.substr(1) : ")");
      return;
    }
    const bool ends_substitution = inside('$');
    pipes_.erase(closers_.size());
    if (c != '(' && !closers_.empty() && inside('}') == (c == '}')) closers_.pop_back();
    copy(1);
    at_word_start_ &= !ends_substitution;
  }

  void redirect() {
    if (rest_.starts_with("<<<")) return copy(3);
    if (rest_.starts_with("<>")) {
      emit("<>", ">>");
      rest_.remove_prefix(2);
      return;
    }
    if (!rest_.starts_with("<<") || in_test_) return copy(1);

    Pending document{.at = text_.source.size(), .strips_tabs = rest_.starts_with("<<-")};
    copy(1);
    mask(rest_.find_first_not_of(" \t", document.strips_tabs ? 2 : 1), ' ');
    std::size_t length = 0;
    for (char quote = 0;
         length < rest_.size() && (quote != 0 || !holds(" \t\n;&|()<>", rest_[length])); ++length) {
      const char c = rest_[length];
      if (quote == 0 && c == '\\') {
        document.delimiter += rest_.substr(++length, 1);
      } else if (c == quote || (quote == 0 && holds("'\"", c))) {
        quote = quote == 0 ? c : char{0};
      } else {
        document.delimiter += c;
      }
    }
    if (holds(document.delimiter, '\n')) text_.is_understood = false;
    document.is_literal = document.delimiter.size() != length;
    mask(length);
    pending_.push_back(std::move(document));
  }

  /// At the start of a line: the bodies of the documents that the line before has opened.
  void documents() {
    for (const Pending& pending : std::exchange(pending_, {})) {
      Document& document =
          text_.documents[pending.at] = {text_.source.size(), 0, pending.is_literal};
      while (!rest_.empty() && !take_line(pending)) {
      }
      document.end = text_.source.size();
    }
    at_word_start_ = true;
  }

  /// Returns whether it is the last, which is left out.
  bool take_line(const Pending& pending) {
    if (pending.strips_tabs)
      rest_.remove_prefix(std::min(rest_.find_first_not_of('\t'), rest_.size()));
    // In a substitution, bash also accepts `EOF)`.
    if (inside('$') && rest_.starts_with(pending.delimiter + ')')) {
      rest_.remove_prefix(pending.delimiter.size());
      return true;
    }
    std::string line;
    while (!rest_.empty() && rest_.front() != '\n') {
      const bool escapes = !pending.is_literal && rest_.front() == '\\';
      const std::string_view part = rest_.substr(0, escapes ? 2 : rest_.find_first_of("\\\n", 1));
      if (!escapes || part != "\\\n") line += part;
      rest_.remove_prefix(part.size());
    }
    rest_.remove_prefix(rest_.empty() ? 0 : 1);
    if (line == pending.delimiter) return true;
    emit(line + '\n', std::string(line.size() + 1, ' '));
    return false;
  }

  /// Each of its two parentheses closes one.
  static constexpr std::string_view arithmetic = "==";

  std::string_view rest_;
  PreparedText text_;
  /// What is open, innermost last: `"`, `}`, `)`, `$` for a substitution, or `=` for arithmetic.
  std::string closers_;
  std::vector<Pending> pending_;
  /// The depths at which a pipeline is under way.
  std::set<std::size_t> pipes_;
  int pipe_count_ = 0;
  bool at_word_start_ = true;
  /// Between `[[` and `]]`.
  bool in_test_ = false;
};

}  // namespace

PreparedText prepare_text(std::string_view code) {
  return Preparer{code}.prepare();
}

}  // namespace tenter::shell
