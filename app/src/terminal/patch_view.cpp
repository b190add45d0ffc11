#include "terminal/patch_view.hpp"

#include <algorithm>
#include <span>
#include <vector>

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "log/log.hpp"

namespace tenter::app {
namespace {

constexpr std::size_t max_excerpt_lines = 12;
constexpr std::size_t max_excerpt_characters = 200;

std::vector<std::string_view> lines_without_returns(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    std::string_view& line = lines.emplace_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
  }
  return lines;
}

std::string marked(char mark, std::span<const std::string_view> lines) {
  const std::size_t shown = std::min(lines.size(), max_excerpt_lines);
  std::string text;
  for (const std::string_view line : lines.first(shown))
    text += fmt::format("{}{}\n", mark, preview(line, max_excerpt_characters));
  if (shown < lines.size()) text += fmt::format("{}… {} more\n", mark, lines.size() - shown);
  return text;
}

}  // namespace

std::string coloured_patch(const Screen& screen, std::string_view patch, std::string_view indent) {
  std::string text;
  for (const std::string_view raw : lines_without_returns(patch)) {
    std::string line = printable(raw);
    if (raw.starts_with("diff ")) line = screen.paint(Colour::bold, line);
    if (raw.starts_with("@@")) line = screen.paint(Colour::cyan, line);
    if (raw.starts_with('+')) line = screen.paint(Colour::green, line);
    if (raw.starts_with('-')) line = screen.paint(Colour::red, line);
    text += fmt::format("{}{}\n", indent, line);
  }
  return text;
}

std::string edit_excerpt(const Invocation& call) {
  if (call.tool() == "write_file")
    return marked('+', lines_without_returns(call.string_arg("content")));
  if (call.tool() != "patch_file") return {};
  const auto before = lines_without_returns(call.string_arg("old_string"));
  const auto after = lines_without_returns(call.string_arg("new_string"));
  const auto [old_start, new_start] = std::ranges::mismatch(before, after);
  const auto [old_end, new_end] = std::mismatch(before.rbegin(), std::reverse_iterator{old_start},
                                                after.rbegin(), std::reverse_iterator{new_start});
  return marked('-', {old_start, old_end.base()}) + marked('+', {new_start, new_end.base()});
}

void print_diff(const SessionDiff& diff) {
  Screen& out = Screen::out();
  out.write(out.is_terminal() ? coloured_patch(out, diff.patch) : diff.patch);
  for (const std::string& note : diff.notes) log_warning("{}", printable_line(note));
  if (diff.patch.empty() && diff.notes.empty()) Screen::err().write("No file was changed.\n");
}

void print_undo(const UndoReport& report, std::string_view way_back, std::string_view way_on) {
  Screen& out = Screen::out();
  for (const std::string& path : report.restored)
    out.write(fmt::format("restored    {}\n", printable_line(path)));
  for (const std::string& path : report.removed)
    out.write(fmt::format("removed     {}\n", printable_line(path)));
  for (const auto& [path, reason] : report.left_alone) {
    out.write(fmt::format("{}  {}: {}\n", out.paint(Colour::yellow, "left alone"),
                          printable_line(path), printable_line(reason)));
  }
  for (const auto& [path, reason] : report.failed)
    report_error(fmt::format("{} was not restored: {}. Mend that, and undo again.", path, reason));
  for (const int step : report.not_undoable) {
    report_error(fmt::format(
        "step {} has no snapshot, so what it changed was not undone; see the session's audit",
        step));
  }
  const bool changed = !report.restored.empty() || !report.removed.empty();
  Screen::err().write(changed ? fmt::format("To take this back: {}\n", printable_line(way_back))
                              : "No file was changed.\n");
  if (!report.left_alone.empty() && !way_on.empty()) {
    Screen::err().write(
        fmt::format("To overwrite what someone else has changed: {}\n", printable_line(way_on)));
  }
}

}  // namespace tenter::app
