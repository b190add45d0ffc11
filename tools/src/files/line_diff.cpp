#include "files/line_diff.hpp"

#include <algorithm>
#include <cstdint>
#include <span>

#include <tenter/io/strings.hpp>

namespace tenter {
namespace {

using Lines = std::span<const std::string_view>;

constexpr std::size_t context_lines = 3;
constexpr std::size_t max_compared_lines = 2'000;

struct Step {
  char sign;
  std::string_view line;
};

/// With their line feeds, so that a last line that gains or loses one has changed.
std::vector<std::string_view> whole_lines(std::string_view text) {
  std::vector<std::string_view> lines = lines_of(text);
  for (std::string_view& line : lines)
    line = text.substr(static_cast<std::size_t>(line.data() - text.data()), line.size() + 1);
  return lines;
}

void add_steps(std::vector<Step>& steps, char sign, Lines lines) {
  for (const std::string_view line : lines) steps.push_back({sign, line});
}

/// By the longest common subsequence.
void add_fewest_steps(std::vector<Step>& steps, Lines before, Lines after) {
  const std::size_t width = after.size() + 1;
  std::vector<std::uint16_t> common((before.size() + 1) * width);
  const auto at = [&](std::size_t i, std::size_t j) -> std::uint16_t& {
    return common[i * width + j];
  };
  for (std::size_t i = before.size(); i-- > 0;) {
    for (std::size_t j = after.size(); j-- > 0;) {
      at(i, j) = before[i] == after[j] ? static_cast<std::uint16_t>(at(i + 1, j + 1) + 1)
                                       : std::max(at(i + 1, j), at(i, j + 1));
    }
  }
  std::size_t i = 0;
  std::size_t j = 0;
  while (i < before.size() && j < after.size()) {
    if (before[i] == after[j]) {
      steps.push_back({' ', before[i++]});
      ++j;
    } else {
      steps.push_back(at(i + 1, j) >= at(i, j + 1) ? Step{'-', before[i++]}
                                                   : Step{'+', after[j++]});
    }
  }
  add_steps(steps, '-', before.subspan(i));
  add_steps(steps, '+', after.subspan(j));
}

std::vector<Step> steps_between(Lines before, Lines after) {
  const auto same_start =
      static_cast<std::size_t>(std::ranges::mismatch(before, after).in1 - before.begin());
  std::vector<Step> steps;
  add_steps(steps, ' ', before.first(same_start));
  before = before.subspan(same_start);
  after = after.subspan(same_start);
  const auto same_end = static_cast<std::size_t>(
      std::mismatch(before.rbegin(), before.rend(), after.rbegin(), after.rend()).first -
      before.rbegin());
  const Lines removed = before.first(before.size() - same_end);
  const Lines added = after.first(after.size() - same_end);
  if (std::max(removed.size(), added.size()) <= max_compared_lines) {
    add_fewest_steps(steps, removed, added);
  } else {
    add_steps(steps, '-', removed);
    add_steps(steps, '+', added);
  }
  add_steps(steps, ' ', before.last(same_end));
  return steps;
}

}  // namespace

std::vector<Hunk> hunks_between(std::string_view before, std::string_view after) {
  const std::vector<Step> steps = steps_between(whole_lines(before), whole_lines(after));
  std::vector<Hunk> hunks;
  std::size_t old_line = 1;
  std::size_t new_line = 1;
  bool is_open = false;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const std::size_t first = i - std::min(i, context_lines);
    const auto nearby =
        std::span{steps}.subspan(first, std::min(i + context_lines + 1, steps.size()) - first);
    const bool is_shown =
        std::ranges::any_of(nearby, [](const Step& step) { return step.sign != ' '; });
    if (is_shown && !is_open) hunks.push_back({.old_start = old_line, .new_start = new_line});
    is_open = is_shown;
    const std::size_t was_there = steps[i].sign == '+' ? 0 : 1;
    const std::size_t is_there = steps[i].sign == '-' ? 0 : 1;
    old_line += was_there;
    new_line += is_there;
    if (!is_shown) continue;
    hunks.back().old_lines += was_there;
    hunks.back().new_lines += is_there;
    const std::string_view line = steps[i].line;
    hunks.back().lines.push_back(steps[i].sign + std::string{line.substr(0, line.find('\n'))});
  }
  return hunks;
}

}  // namespace tenter
