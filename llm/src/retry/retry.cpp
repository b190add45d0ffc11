#include "retry/retry.hpp"

#include <algorithm>
#include <random>

#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/time_text.hpp>

namespace tenter {
namespace {

using namespace std::chrono_literals;

constexpr Duration first_backoff = 500ms;
constexpr int max_doublings = 4;
constexpr Duration max_requested_delay = 120s;
constexpr int default_retries = 4;
/// An overload lasts tens of seconds, while a server that is not there should be reported soon.
constexpr Duration overload_time = 120s;
/// For a server that keeps asking for none.
constexpr Duration min_late_delay = 1s;

[[noreturn]] void give_up(const ModelError& error, std::string_view why) {
  throw reworded(error, fmt::format("{} ({})", error.what(), why));
}

}  // namespace

Duration jittered_backoff(int attempt) {
  thread_local std::minstd_rand random{std::random_device{}()};
  const Duration full = first_backoff * (1 << std::min(attempt - 1, max_doublings));
  return Duration{std::uniform_int_distribution{full.count() * 3 / 4, full.count()}(random)};
}

std::optional<Duration> RetrySchedule::delay_after(const ModelError& error) {
  ++failures_;
  if (error.is_overload) ++overloads_;
  Duration delay = error.retry_after.value_or(jittered_backoff(failures_));
  if (max_retries_ >= 0) return failures_ <= max_retries_ ? std::optional{delay} : std::nullopt;

  if (failures_ > default_retries) {
    if (waited_ >= overload_time || failures_ - overloads_ > default_retries) return std::nullopt;
    delay = std::max(delay, min_late_delay);
  }
  waited_ += delay;
  return delay;
}

ModelError reworded(ModelError error, const std::string& message) {
  static_cast<std::runtime_error&>(error) = std::runtime_error{message};
  return error;
}

Task<Reply> reply_with_retries(Conversation& conversation, History history, RetryListener& listener,
                               int max_retries) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  RetrySchedule schedule{max_retries};
  for (int attempt = 1;; ++attempt) {
    Duration delay{};
    try {
      co_return co_await conversation.reply_to(history, listener);
    } catch (const ModelError& error) {
      if (error.kind != ModelError::Kind::transient || max_retries == 0 || is_cancelled(caller)) {
        throw;
      }
      const auto next = schedule.delay_after(error);
      if (!next) give_up(error, fmt::format("tried {} times", attempt));
      delay = *next;
      if (delay > max_requested_delay) {
        give_up(error, fmt::format("it asks to try again in {}", duration_text(delay)));
      }
      listener.on_retry(attempt, delay, error);
    }
    co_await sleep_for(delay);
  }
}

}  // namespace tenter
