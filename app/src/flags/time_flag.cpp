#include "flags/time_flag.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <re2/re2.h>

#include "program/exit_code.hpp"

namespace tenter::app {
namespace {

using namespace std::chrono;

/// Keeps every time within what the clock can count.
constexpr years farthest{200};

int number_in(const std::string& digits) {
  return digits.empty() ? 0 : std::stoi(digits);
}

std::optional<WallTime> parse_age(const std::string& text) {
  int count = 0;
  char unit = 0;
  if (!RE2::FullMatch(text, R"((\d+) ?([smhdw]))", &count, &unit)) return std::nullopt;
  constexpr std::array<seconds, 5> units{seconds{1}, minutes{1}, hours{1}, days{1}, weeks{1}};
  return system_clock::now() -
         std::min<seconds>(count * units.at(std::string_view{"smhdw"}.find(unit)), farthest);
}

std::optional<WallTime> parse_date(const std::string& text, Edge edge) {
  int y = 0;
  unsigned m = 0;
  unsigned d = 0;
  std::array<std::string, 6> parts;
  auto& [hour, minute, second, fraction, zone_hours, zone_minutes] = parts;
  if (!RE2::FullMatch(
          text,
          R"((?i)(\d{4})-(\d\d)-(\d\d)(?:[T ]([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:\.(\d+))?)?)"
          R"((?:Z|([+-]\d\d):?(\d\d))?)?)",
          &y, &m, &d, &hour, &minute, &second, &fraction, &zone_hours, &zone_minutes)) {
    return std::nullopt;
  }
  const year_month_day date{year{y}, month{m}, day{d}};
  if (!date.ok()) return std::nullopt;
  const minutes zone = hours{number_in(zone_hours)} +
                       minutes{number_in(zone_minutes)} * (zone_hours.starts_with('-') ? -1 : 1);
  const auto since_epoch = sys_days{date}.time_since_epoch() + hours{number_in(hour)} +
                           minutes{number_in(minute)} + seconds{number_in(second)} +
                           milliseconds{number_in((fraction + "000").substr(0, 3))} - zone;
  const milliseconds rest_of_day = edge == Edge::end && hour.empty() ? days{1} - 1ms : 0ms;
  return WallTime{std::clamp<milliseconds>(since_epoch + rest_of_day, -farthest, farthest)};
}

}  // namespace

std::optional<WallTime> parse_time_flag(std::string_view flag, const std::string& text, Edge edge) {
  if (text.empty()) return std::nullopt;
  if (const auto time = parse_age(text)) return time;
  if (const auto time = parse_date(text, edge)) return time;
  throw UsageError{fmt::format(
      "{}: \"{}\" is not a time. Write an age such as 90m, 2h or 30d, or a UTC time such as "
      "2026-01-31 or 2026-01-31T08:05:00Z.",
      flag, text)};
}

}  // namespace tenter::app
