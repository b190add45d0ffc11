#include <fmt/format.h>

#include <tenter/io/time_text.hpp>

namespace tenter {

using namespace std::chrono_literals;

std::string iso_timestamp(std::chrono::system_clock::time_point time) {
  const auto midnight = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date{midnight};
  const std::chrono::hh_mm_ss clock{std::chrono::floor<std::chrono::milliseconds>(time - midnight)};
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     clock.subseconds().count());
}

std::string duration_text(std::chrono::nanoseconds duration) {
  const auto milliseconds = duration / 1ms;
  if (duration < 1s) return fmt::format("{} ms", milliseconds);
  return fmt::format("{:g} s", static_cast<double>(milliseconds) / 1000);
}

}  // namespace tenter
