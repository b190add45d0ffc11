#include "files/patch_hints.hpp"

#include <array>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "files/locate.hpp"
#include "files/text_file.hpp"

namespace tenter {
namespace {

/// A longer line is compared with its accents as they are, since composing can take quadratic time.
constexpr std::size_t max_composed_bytes = 2000;

/// A character that people and models take for another, or do not see.
struct LookAlike {
  std::string_view character;
  std::string_view code;
  /// Blanks have none.
  std::string_view plain;
};

constexpr auto look_alikes = std::to_array<LookAlike>({
    {"\u2018", "2018", "'"},   {"\u2019", "2019", "'"},  {"\u201A", "201A", "'"},
    {"\u201B", "201B", "'"},   {"\u201C", "201C", "'"},  {"\u201D", "201D", "'"},
    {"\u201E", "201E", "'"},   {"\u201F", "201F", "'"},  {"\u00AB", "00AB", "'"},
    {"\u00BB", "00BB", "'"},   {"\u2039", "2039", "'"},  {"\u203A", "203A", "'"},
    {"\u2032", "2032", "'"},   {"\u2033", "2033", "'"},  {"\u02BC", "02BC", "'"},
    {"\u00B4", "00B4", "'"},   {"\u2010", "2010", "-"},  {"\u2011", "2011", "-"},
    {"\u2012", "2012", "-"},   {"\u2013", "2013", "-"},  {"\u2014", "2014", "-"},
    {"\u2015", "2015", "-"},   {"\u2212", "2212", "-"},  {"\u00D7", "00D7", "x"},
    {"\u2026", "2026", "..."}, {"\uFB01", "FB01", "fi"}, {"\uFB02", "FB02", "fl"},
    {"\uFF01", "FF01", "!"},   {"\uFF08", "FF08", "("},  {"\uFF09", "FF09", ")"},
    {"\uFF0C", "FF0C", ","},   {"\uFF1A", "FF1A", ":"},  {"\uFF1B", "FF1B", ";"},
    {"\uFF1F", "FF1F", "?"},   {"\u00A0", "00A0"},       {"\u00AD", "00AD"},
    {"\u2002", "2002"},        {"\u2003", "2003"},       {"\u2004", "2004"},
    {"\u2005", "2005"},        {"\u2006", "2006"},       {"\u2007", "2007"},
    {"\u2008", "2008"},        {"\u2009", "2009"},       {"\u200A", "200A"},
    {"\u200B", "200B"},        {"\u200C", "200C"},       {"\u200D", "200D"},
    {"\u200E", "200E"},        {"\u200F", "200F"},       {"\u202F", "202F"},
    {"\u205F", "205F"},        {"\u2060", "2060"},       {"\u3000", "3000"},
    {"\uFE0F", "FE0F"},        {"\uFEFF", "FEFF"},
});

std::string without_blanks(std::string_view text) {
  std::string result{text};
  std::erase_if(result, [](char c) { return c == ' ' || c == '\t' || c == '\r'; });
  return result;
}

const LookAlike* look_alike_at(std::string_view text) {
  if (static_cast<unsigned char>(text.front()) < 0xC2) return nullptr;
  const auto* found = std::ranges::find_if(look_alikes, [&](const LookAlike& one) {
    return one.character.front() == text.front() && text.starts_with(one.character);
  });
  return found == look_alikes.end() ? nullptr : found;
}

/// With one kind of quote, one kind of dash and composed accents, on the same lines.
std::string without_typography(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    std::string line{take_field(text, "\n")};
    if (line.size() <= max_composed_bytes) line = to_nfc(std::move(line));
    for (std::string_view rest = line; !rest.empty();) {
      const LookAlike* odd = look_alike_at(rest);
      const std::string_view part = odd ? odd->plain : rest.substr(0, 1);
      // People type two hyphens for a dash.
      if (part != "-" || !plain.ends_with('-')) plain += part == "\"" ? "'" : part;
      rest.remove_prefix(odd ? odd->character.size() : 1);
    }
    if (!text.empty()) plain += '\n';
  }
  return plain;
}

std::string_view lines_from(std::string_view text, std::size_t first, std::size_t count) {
  for (; first > 1; --first) take_field(text, "\n");
  std::string_view rest = text;
  for (; count > 0; --count) take_field(rest, "\n");
  return text.substr(0, text.size() - rest.size());
}

/// Names what `text` has and `other` lacks, since much of it cannot be seen.
std::string oddities(std::string_view owner, std::string_view own, std::string_view against) {
  std::vector<std::string> found;
  for (const LookAlike& one : look_alikes) {
    if (locate(own, one.character) == std::string_view::npos ||
        locate(against, one.character) != std::string_view::npos)
      continue;
    found.push_back(one.plain.empty() ? fmt::format("the blank U+{}", one.code)
                                      : fmt::format("{} (U+{})", one.character, one.code));
  }
  if (own.size() <= max_composed_bytes && to_nfc(std::string{own}) != own)
    found.emplace_back("accents as separate characters (NFD)");
  return found.empty() ? "" : fmt::format(" {} has {}.", owner, fmt::join(found, ", "));
}

}  // namespace

std::string hint_for_no_match(std::string_view text, std::string_view needle) {
  if (is_binary(text)) {
    return fmt::format("This is {} that patch_file cannot read as text. Edit it with run_command.",
                       kind_of_binary(text));
  }
  if (locate(needle, "\xEF\xBF\xBD") != std::string_view::npos) {
    return "It holds U+FFFD, which stands for bytes that are not UTF-8. Match the text beside "
           "them.";
  }
  needle = trimmed(needle);
  const std::string bare_text = without_blanks(text);
  const std::string bare_needle = without_blanks(needle);
  if (const auto at = locate(bare_text, bare_needle); at != std::string_view::npos) {
    return fmt::format("The text at line {} differs only in spaces or tabs. Copy it exactly.",
                       line_at(bare_text, at));
  }
  const std::string plain_text = without_typography(bare_text);
  if (const auto at = locate(plain_text, without_typography(bare_needle));
      at != std::string_view::npos) {
    const std::size_t line = line_at(plain_text, at);
    const std::string_view there = lines_from(text, line, line_at(needle, needle.size()));
    return fmt::format(
        "The text at line {} differs only in typography, such as quotes, dashes or special "
        "spaces.{}{} Copy it exactly.",
        line, oddities("The file", there, needle), oddities("old_string", needle, there));
  }
  const std::string_view first_line = trimmed(take_field(needle, "\n"));
  if (const auto at = locate(text, first_line); at != std::string_view::npos) {
    return fmt::format(
        "Its first line is at line {}, but what follows differs. Read the file again.",
        line_at(text, at));
  }
  return "Read the file again and copy the text exactly.";
}

}  // namespace tenter
