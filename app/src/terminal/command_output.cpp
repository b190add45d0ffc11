#include "terminal/command_output.hpp"

#include <algorithm>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

constexpr std::size_t lines_of_success = 5;
constexpr std::size_t lines_of_failure = 15;
constexpr std::size_t max_line_characters = 200;
constexpr std::size_t max_listed_files = 10;
constexpr std::size_t max_reason_characters = 1'000;

std::string plain_line(std::string_view raw) {
  static const RE2 colour_or_erasure{R"(\x1b\[[0-9;]*[mK])"};
  raw = raw.substr(0, raw.find_last_not_of('\r') + 1);
  std::string line{raw.substr(raw.rfind('\r') + 1)};
  RE2::GlobalReplace(&line, colour_or_erasure, "");
  return line;
}

std::string label_of(Change::Kind kind) {
  const Screen& err = Screen::err();
  if (kind == Change::Kind::added) return err.paint(Colour::green, "added   ");
  return kind == Change::Kind::deleted ? err.paint(Colour::red, "deleted ")
                                       : err.paint(Colour::yellow, "modified");
}

/// Where the runtime's note on rejected changes starts in the text; `npos` without one.
std::size_t start_of_unapplied(const CallResult& result) {
  constexpr std::string_view start = "[Not applied: ";
  if (result.details.note.find(start) == std::string::npos) return std::string::npos;
  return result.text.rfind(start);
}

}  // namespace

std::string plain_output(std::string_view output) {
  std::string text;
  for (const std::string_view line : lines_of(output)) text += printable(plain_line(line)) + '\n';
  return text;
}

std::string last_lines(std::string_view output, std::size_t count) {
  const auto lines = lines_of(output.substr(0, output.find_last_not_of(" \t\r\n") + 1));
  const Screen& err = Screen::err();
  const std::string margin = err.paint(Colour::dim, "  │ ");
  std::string text = lines.size() > count ? margin + err.paint(Colour::dim, "…") + '\n' : "";
  for (const std::string_view raw : std::span{lines}.last(std::min(count, lines.size()))) {
    const std::string line = boost::replace_all_copy(plain_line(raw), "\t", "    ");
    text += margin + excerpt(line, max_line_characters) + '\n';
  }
  return text;
}

std::string last_lines_of(const Event& finished) {
  const CallResult& result = *finished.call_result;
  if (!result.ran || finished.call->kind() != ToolKind::execute) return {};
  std::string_view output = std::string_view{result.text}.substr(0, start_of_unapplied(result));
  if (result.outcome == Outcome::ok) {
    if (result.text == result.details.note) return {};
    return last_lines(output, lines_of_success);
  }
  take_field(output, "\n");  // That is the remark on the call's own line.
  return last_lines(output, lines_of_failure);
}

std::string unapplied_changes_of(const Event& finished) {
  const CallResult& result = *finished.call_result;
  const std::size_t start = start_of_unapplied(result);
  if (start == std::string::npos) return {};
  std::string text;
  for (const std::string_view line : lines_of(std::string_view{result.text}.substr(start + 1))) {
    if (line.starts_with("Not applied: "))
      text +=
          "  " + Screen::err().paint(Colour::yellow, excerpt(line, max_reason_characters)) + '\n';
  }
  return text;
}

std::string changed_files_of(const Event& finished) {
  const auto& files = finished.changed;
  if (files.size() == 1 && finished.call->effects().writes.size() == 1) return {};
  std::string text;
  for (const auto& [path, kind] : files.first(std::min(files.size(), max_listed_files)))
    text += fmt::format("  {} {}\n", label_of(kind), excerpt(path, max_line_characters));
  if (files.size() > max_listed_files)
    text += fmt::format("  and {} more\n", files.size() - max_listed_files);
  return text;
}

}  // namespace tenter::app
