#include "files/replacement.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <vector>

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "files/text_file.hpp"
#include "text/slices.hpp"
#include "text/utf8.hpp"

namespace tenter {
namespace {

constexpr std::string_view replacement_character = "\xEF\xBF\xBD";
constexpr std::string_view crlf = "\r\n";

struct Line {
  std::string_view text;
  /// Empty for a last line without one.
  std::string_view end;
};

Line take_line(std::string_view& rest) {
  const std::string_view all = rest;
  std::string_view text = take_field(rest, "\n");
  if (text.size() < all.size() && text.ends_with('\r')) text.remove_suffix(1);
  return {text, all.substr(text.size(), all.size() - rest.size() - text.size())};
}

/// Pairs each line of the new text with the old line that was shown like it, if there is one.
class LinePairs {
 public:
  LinePairs(std::string_view before, std::string_view text) {
    while (!text.empty()) ++groups_[take_line(text).text].wanted;
    while (!before.empty()) {
      const Line line = take_line(before);
      const auto group = groups_.find(to_utf8(std::string{line.text}));
      if (group == groups_.end()) continue;
      std::vector<Line>& lines = group->second.lines;
      group->second.differ |= !lines.empty() && lines.front().text != line.text;
      if (lines.size() <= group->second.wanted) lines.push_back(line);
    }
  }

  /// Call it for each new line in turn. Lines that look alike are paired in their order, which for
  /// lines with different bytes is sure only if none was added or removed.
  const Line* next(std::string_view shown) {
    Group& group = groups_.at(shown);
    if (group.lines.empty() || (group.differ && group.lines.size() != group.wanted)) return nullptr;
    return &group.lines[std::min(group.taken++, group.lines.size() - 1)];
  }

 private:
  struct Group {
    std::vector<Line> lines;
    std::size_t wanted = 0;
    std::size_t taken = 0;
    bool differ = false;
  };

  std::map<std::string_view, Group, std::less<>> groups_;
};

std::string_view usual_line_end(std::string_view text) {
  std::ptrdiff_t lead = 0;
  while (!text.empty()) {
    const Line line = take_line(text);
    if (!line.end.empty()) lead += line.end == crlf ? 1 : -1;
  }
  return lead > 0 ? crlf : "\n";
}

[[noreturn]] void refuse_line(std::size_t number) {
  throw std::invalid_argument{fmt::format(
      "Line {} holds U+FFFD, which stands for bytes of the file that are not UTF-8, and writing it "
      "would destroy them. Nothing was written. Use patch_file on the text around them, or convert "
      "the file with iconv first.",
      number)};
}

Replacement line_by_line(std::string_view before, std::string_view text, bool was_utf8) {
  const std::string_view usual_end = usual_line_end(before);
  LinePairs pairs{before, text};
  Replacement result;
  bool adds_crlf = false;
  bool adds_utf8 = false;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const Line line = take_line(text);
    const Line* old = pairs.next(line.text);
    if (!old && !was_utf8 && line.text.find(replacement_character) != std::string_view::npos)
      refuse_line(number);
    adds_utf8 |= !old && std::ranges::any_of(line.text, [](unsigned char c) { return c >= 0x80; });
    std::string_view end = line.end;
    if (end == "\n") end = old && !old->end.empty() ? old->end : usual_end;
    adds_crlf |= end != line.end;
    result.content.append(old ? old->text : line.text).append(end);
  }
  if (adds_crlf) {
    result.notes +=
        R"( Its CRLF line ends are kept. To convert them, have patch_file replace all "\r\n" with "\n".)";
  }
  if (adds_utf8 && !was_utf8)
    result.notes +=
        " The file was not UTF-8 but the new text is, so check the encoding with iconv.";
  return result;
}

}  // namespace

Replacement replacement_for(std::string_view before, std::string_view text) {
  if (is_binary(before) || text.empty()) return {std::string{text}};
  const bool has_bom = before.starts_with(utf8_bom) || text.starts_with(utf8_bom);
  before = without_bom(before);
  text = without_bom(text);
  const bool was_utf8 = is_utf8(before);
  Replacement result = was_utf8 && before.find(crlf) == std::string_view::npos
                           ? Replacement{std::string{text}}
                           : line_by_line(before, text, was_utf8);
  if (has_bom) result.content.insert(0, utf8_bom);
  return result;
}

}  // namespace tenter
