#include "search/ripgrep_output.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <climits>
#include <optional>

#include <re2/re2.h>

#include <tenter/io/strings.hpp>
#include <tenter/tools/redaction.hpp>

#include "core/redaction_marker.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_line_bytes = 500;
constexpr std::size_t bytes_before_match = 200;
/// What is kept on each side of a match. A private key fits in it.
constexpr std::size_t margin_bytes = 4096;
constexpr std::size_t max_prefix_bytes = PATH_MAX + 64;
constexpr std::string_view nul{"\0", 1};

std::string_view without_dot(std::string_view file) {
  return file.substr(file.starts_with("./") ? 2 : 0);
}

/// Calls `on_part` with each part of a record, and with whether that is its last.
template <class OnPart>
bool split(std::string_view bytes, std::string_view separator, const OnPart& on_part) {
  while (!bytes.empty()) {
    const std::size_t size = bytes.size();
    const std::string_view part = take_field(bytes, separator);
    if (!on_part(part, part.size() < size)) return false;
  }
  return true;
}

/// Takes a number from the start of `text`, if `end` follows it.
std::optional<std::size_t> take_number(std::string_view& text, char end) {
  std::size_t number = 0;
  const auto [after, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || after == text.end() || *after != end) return std::nullopt;
  text = {after + 1, text.end()};
  return number;
}

/// Keys and most passwords are made of these, so a cut keeps clear of them where it can.
bool is_in_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
         std::string_view{"_-/+=.~!@#$%^&*"}.find(c) != std::string_view::npos;
}

/// Where to start showing `text`. A secret that had lost its start would no longer be redacted.
std::size_t start_before(std::string_view text, std::size_t match) {
  if (match < bytes_before_match * 2) return 0;
  const std::string_view lead = tail_of(text.substr(0, match), bytes_before_match);
  const auto* gap = std::ranges::find_if_not(lead, is_in_word);
  const auto start =
      static_cast<std::size_t>((gap == lead.end() ? lead.begin() : gap) - text.data());
  const bool splits_secret =
      redact_known_formats(text) !=
      redact_known_formats(text.substr(0, start)) + redact_known_formats(text.substr(start));
  return splits_secret ? 0 : start;
}

/// The start of `text`: at most `most` bytes, and without a part of a word past the first `least`.
std::string_view whole_words_of(std::string_view text, std::size_t least, std::size_t most) {
  const std::string_view head = head_of(text, most);
  if (head.size() == text.size() || !is_in_word(text[head.size()])) return head;
  std::size_t end = head.size();
  while (end > least && is_in_word(head[end - 1])) --end;
  return end > least ? head.substr(0, end) : head;
}

/// Gathers one line of the output, of which it keeps only what lies near the match.
class LineBuilder {
 public:
  void add(std::string_view part) {
    text_ += part;
    if (text_.size() <= max_prefix_bytes + (2 * margin_bytes)) return;
    read_prefix();
    const std::size_t unwanted = std::min(match_ - std::min(match_, margin_bytes), text_.size());
    text_.erase(0, unwanted);
    match_ -= unwanted;
    lacks_start_ |= unwanted > 0;
    text_.resize(std::min(text_.size(), 2 * margin_bytes));
  }

  /// Takes a line break, and returns whether it ends the line: it may be part of the file's name.
  bool ends_at_break() {
    static const RE2 notice{
        R"((?s)(.*): ((?:WARNING: stopped searching binary file|binary file matches) [^\n]*offset \d+\)))",
        RE2::Latin1};
    if (!line_.file.empty() || text_.find('\0') != std::string::npos) return true;
    std::string file;
    std::string words;
    if (!RE2::FullMatch(text_, notice, &file, &words)) {
      add("\n");
      return false;
    }
    line_.file = without_dot(file);
    text_ = std::move(words);
    return true;
  }

  FoundLine finish() && {
    if (text_.ends_with('\r')) text_.pop_back();
    read_prefix();
    line_.text = !lacks_start_ && text_.size() <= max_line_bytes ? std::move(text_) : excerpt();
    return std::move(line_);
  }

 private:
  /// `FILE\0LINE\0COLUMN\0` or `FILE\0LINE-`. An empty match at the end of a file has no column.
  void read_prefix() {
    if (!line_.file.empty()) return;
    std::string_view rest = text_;
    line_.file = without_dot(take_field(rest, nul));
    const auto of_context = take_number(rest, '-');
    line_.is_context = of_context.has_value();
    line_.number = of_context ? *of_context : take_number(rest, '\0').value_or(0);
    if (!of_context) match_ = take_number(rest, '\0').value_or(1) - 1;
    text_.erase(0, text_.size() - rest.size());
  }

  [[nodiscard]] std::string excerpt() const {
    const std::size_t match = std::min(match_, text_.size());
    const std::string_view near = tail_of(text_, text_.size() - match + margin_bytes);
    const std::size_t match_in_near = match - (text_.size() - near.size());
    const std::string_view rest = near.substr(start_before(near, match_in_near));
    const std::size_t lead = match_in_near - std::min(match_in_near, near.size() - rest.size());
    const std::string_view shown = whole_words_of(
        rest, lead, std::max(max_line_bytes, lead + max_line_bytes - bytes_before_match));
    std::string text;
    if (lacks_start_ || rest.size() < text_.size()) text.append(cut_mark) += ' ';
    text += shown;
    if (shown.size() < rest.size()) text.append(" ").append(cut_mark);
    return text;
  }

  FoundLine line_;
  std::string text_;
  /// The offset in `text_` of the first match, which may not have arrived yet.
  std::size_t match_ = 0;
  bool lacks_start_ = false;
};

}  // namespace

OutputSink read_file_names(std::function<bool(std::string_view)> on_file) {
  return [on_file = std::move(on_file), name = std::string{}](std::string_view bytes) mutable {
    return split(bytes, nul, [&](std::string_view part, bool is_last) {
      name += part;
      return !is_last || on_file(without_dot(std::exchange(name, {})));
    });
  };
}

std::vector<std::string> found_line_arguments() {
  return {"--with-filename", "--no-heading",           "--line-number",
          "--column",        "--no-context-separator", R"(--field-match-separator=\x00)"};
}

OutputSink read_found_lines(std::function<bool(const FoundLine&)> on_line) {
  return [on_line = std::move(on_line), line = LineBuilder{}](std::string_view bytes) mutable {
    return split(bytes, "\n", [&](std::string_view part, bool is_last) {
      line.add(part);
      return !is_last || !line.ends_at_break() || on_line(std::exchange(line, {}).finish());
    });
  };
}

}  // namespace tenter
