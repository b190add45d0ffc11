#include "files/patch.hpp"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "files/locate.hpp"
#include "files/patch_hints.hpp"
#include "text/utf8.hpp"

namespace tenter {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::size_t max_listed_matches = 10;

bool is_crlf_at(std::string_view text, std::size_t at) {
  return text.substr(at).starts_with("\r\n");
}

std::string with_lf(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (!is_crlf_at(text, i)) result += text[i];
  }
  return result;
}

std::string with_crlf(std::string_view text) {
  std::string result;
  for (const char c : with_lf(text)) {
    if (c == '\n') result += '\r';
    result += c;
  }
  return result;
}

/// Walks the file's real bytes in step with offsets into its LF form.
class Cursor {
 public:
  explicit Cursor(std::string_view content) : content_{content} {}

  /// Returns the bytes passed on the way.
  std::string_view advance_to(std::size_t lf_offset) {
    const std::size_t start = at_;
    for (; lf_offset_ < lf_offset; ++lf_offset_) at_ += is_crlf_at(content_, at_) ? 2 : 1;
    return content_.substr(start, at_ - start);
  }

  /// How this line ends or, for a last line without an end, how the one before it does.
  bool on_crlf_line() {
    if (line_end_ == npos || (line_end_ < at_ && !on_last_line_)) {
      line_end_ = content_.find('\n', at_);
      on_last_line_ = line_end_ == npos;
      if (on_last_line_) line_end_ = content_.rfind('\n');
      if (line_end_ == npos) line_end_ = 0;
    }
    return line_end_ > 0 && content_[line_end_ - 1] == '\r';
  }

 private:
  std::string_view content_;
  std::size_t at_ = 0;
  std::size_t lf_offset_ = 0;
  std::size_t line_end_ = npos;
  bool on_last_line_ = false;
};

/// In GBK, Big5 and Shift JIS, the second byte of a character can look like ASCII.
void require_whole_character(std::string_view text, std::size_t at) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  if (byte(at) < 0x40 || byte(at) > 0x7E) return;
  std::size_t start = at;
  while (start > 0 && byte(start - 1) >= 0x80) --start;
  const std::string_view before = text.substr(start, at - start);
  if (before.size() % 2 == 0 || is_utf8(before)) return;
  throw std::invalid_argument{
      fmt::format("The match at line {} may start inside a character, as the file is not UTF-8. "
                  "Start old_string at a space or a line's beginning.",
                  line_at(text, at))};
}

/// Overlapping matches count too: either could be the one that was meant.
void require_single_match(std::string_view text, std::string_view needle, std::size_t first) {
  std::vector<std::size_t> lines;
  std::size_t at = first;
  for (; at != npos && lines.size() < max_listed_matches; at = locate(text, needle, at + 1)) {
    lines.push_back(line_at(text, at));
  }
  if (lines.size() == 1) return;
  throw std::invalid_argument{fmt::format(
      "old_string matches {}{} places, at lines {}. Include more of the surrounding text to pick "
      "one, or set replace_all.",
      at == npos ? "" : "more than ", lines.size(), fmt::join(lines, ", "))};
}

std::size_t first_match(std::string_view text, std::string_view needle, bool replace_all) {
  const std::size_t first = locate(text, needle);
  if (first == npos) {
    throw std::invalid_argument{"old_string was not found. " + hint_for_no_match(text, needle)};
  }
  if (!replace_all) require_single_match(text, needle, first);
  return first;
}

void require_room(const PatchedText& result, std::size_t max_bytes) {
  if (result.content.size() > max_bytes)
    throw std::invalid_argument{"The result would be too large. Edit the file with run_command."};
}

/// Whether the patch names carriage returns, and changes nothing else.
bool converts_line_ends(const Patch& patch) {
  const auto without_returns = [](std::string_view text) {
    std::string result{text};
    std::erase(result, '\r');
    return result;
  };
  return locate(patch.old_text, "\r") != npos &&
         without_returns(patch.old_text) == without_returns(patch.new_text);
}

PatchedText replace_bytes(std::string_view content, const Patch& patch, std::size_t max_bytes) {
  if (locate(content, "\r") == npos)
    throw std::invalid_argument{"The file has only LF line ends, so nothing would change."};
  const std::size_t first = first_match(content, patch.old_text, patch.replace_all);
  PatchedText result{.first_line = line_at(content, first)};
  for (auto at = first; at != npos; at = locate(content, patch.old_text)) {
    result.content.append(content.substr(0, at)).append(patch.new_text);
    content.remove_prefix(at + patch.old_text.size());
    ++result.replacements;
    require_room(result, max_bytes);
  }
  result.content += content;
  return result;
}

PatchedText replace_text(std::string_view content, const Patch& patch, std::size_t max_bytes) {
  const std::string text = with_lf(content);
  // A line copied from a CRLF file may bring along half of its line end.
  const bool ends_in_half = patch.old_text.ends_with('\r') && locate(text, "\r") == npos;
  const auto whole = [&](std::string_view part) {
    return ends_in_half && part.size() > 1 && part.ends_with('\r') ? part.substr(0, part.size() - 1)
                                                                   : part;
  };
  const std::string needle = with_lf(whole(patch.old_text));
  const std::string_view new_text = whole(patch.new_text);

  const std::size_t first = first_match(text, needle, patch.replace_all);
  const std::string new_crlf_text = with_crlf(new_text);
  PatchedText result{.first_line = line_at(text, first)};
  Cursor cursor{content};
  for (auto at = first; at != npos; at = locate(text, needle, at + needle.size())) {
    require_whole_character(text, at);
    result.content += cursor.advance_to(at);
    result.content += cursor.on_crlf_line() ? new_crlf_text : new_text;
    cursor.advance_to(at + needle.size());
    ++result.replacements;
    require_room(result, max_bytes);
  }
  result.content += cursor.advance_to(text.size());
  return result;
}

}  // namespace

PatchedText apply_patch(std::string_view content, const Patch& patch, std::size_t max_bytes) {
  if (patch.old_text.empty()) {
    throw std::invalid_argument{"old_string is empty. To create a file, use write_file."};
  }
  if (patch.old_text == patch.new_text) {
    throw std::invalid_argument{"old_string and new_string are the same, so nothing would change."};
  }
  PatchedText result = converts_line_ends(patch) ? replace_bytes(content, patch, max_bytes)
                                                 : replace_text(content, patch, max_bytes);
  if (result.content == content)
    throw std::invalid_argument{"The file has those line ends already, so nothing would change."};
  return result;
}

}  // namespace tenter
