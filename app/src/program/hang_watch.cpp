#include "program/hang_watch.hpp"

#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <memory>
#include <mutex>

#include <boost/asio/post.hpp>

#include "log/log.hpp"

namespace tenter::app {
namespace {

using namespace std::chrono_literals;

constexpr auto time_before_warning = 5s;

/// False if it was stopped meanwhile.
bool pause_a_second(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock{mutex};
  return !std::condition_variable_any{}.wait_for(lock, stop, 1s,
                                                 [&] { return stop.stop_requested(); });
}

/// It counts its own pauses and reads no clock, so a process that was suspended has not hung.
void watch(const std::stop_token& stop, std::deque<boost::asio::io_context>& loops,
           std::chrono::seconds patience) {
  const auto unanswered = std::make_shared<std::atomic<int>>(0);
  for (auto silence = 0s; pause_a_second(stop);) {
    if (*unanswered == 0) {
      silence = 0s;
      *unanswered = static_cast<int>(loops.size());
      for (auto& loop : loops) boost::asio::post(loop, [unanswered] { --*unanswered; });
    } else if (++silence >= patience) {
      log_error(
          "an event loop has hung for {} s, so the server exits; look for a hook in C++ that "
          "blocks",
          silence.count());
      pause_a_second(stop);  // for the log's thread
      std::_Exit(EXIT_FAILURE);
    } else if (silence == time_before_warning) {
      log_warning("an event loop has not run for {} s", silence.count());
    }
  }
}

}  // namespace

std::jthread watch_for_hangs(std::deque<boost::asio::io_context>& loops,
                             std::chrono::seconds patience) {
  return std::jthread{watch, std::ref(loops), patience};
}

}  // namespace tenter::app
