#include "terminal/spinner.hpp"

#include <array>
#include <utility>

#include <fmt/format.h>

#include "terminal/screen.hpp"

namespace tenter::app {

using namespace std::chrono_literals;

void Spinner::show(std::string activity) {
  if (activity == activity_) return;
  since_ = std::chrono::steady_clock::now();
  if (std::exchange(activity_, std::move(activity)).empty()) tick();
}

void Spinner::stop() {
  activity_.clear();
  timer_.cancel();
  Screen::show_status(Screen::Status::activity, {});
}

void Spinner::tick() {
  timer_.expires_after(100ms);
  timer_.async_wait([this](boost::system::error_code aborted) {
    if (aborted || activity_.empty()) return;
    static constexpr std::array frames{"⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"};
    const auto seconds = (std::chrono::steady_clock::now() - since_) / 1s;
    Screen::show_status(
        Screen::Status::activity,
        Screen::err().paint(
            Colour::dim,
            fmt::format("{} {} s  {}", frames.at(frame_++ % frames.size()), seconds, activity_)));
    tick();
  });
}

}  // namespace tenter::app
