#include "async/idle_keeper.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

namespace tenter {
namespace {

using std::chrono::steady_clock;

constexpr std::chrono::seconds idle_time{10};
constexpr rlim_t max_kept = 256;

struct Kept {
  std::shared_ptr<const void> thing;
  steady_clock::time_point until;
};

struct Keeper {
  std::mutex mutex;
  /// The oldest first.
  std::deque<Kept> kept;
  bool has_thread = false;
};

/// Never destroyed, since its thread may outlast `main`.
Keeper& the_keeper() {
  static auto* const keeper = new Keeper;
  return *keeper;
}

/// Each thing holds a few descriptors, of which running work must have most.
std::size_t capacity() {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::min(descriptors.rlim_cur / 64, max_kept);
}

void release_until_empty() {
  Keeper& keeper = the_keeper();
  std::unique_lock lock{keeper.mutex};
  while (!keeper.kept.empty()) {
    const auto next = keeper.kept.front().until;
    std::shared_ptr<const void> expired;
    if (next <= steady_clock::now()) {
      expired = std::move(keeper.kept.front().thing);
      keeper.kept.pop_front();
    }
    lock.unlock();
    expired.reset();
    std::this_thread::sleep_until(next);
    lock.lock();
  }
  keeper.has_thread = false;
}

}  // namespace

void keep_while_idle(std::shared_ptr<const void> thing) {
  stop_keeping(thing);
  Keeper& keeper = the_keeper();
  const std::scoped_lock lock{keeper.mutex};
  if (keeper.kept.size() >= capacity()) return;
  try {
    if (!keeper.has_thread) std::thread{release_until_empty}.detach();
  } catch (const std::system_error&) {
    return;  // Nothing would release it.
  }
  keeper.has_thread = true;
  keeper.kept.push_back({std::move(thing), steady_clock::now() + idle_time});
}

void stop_keeping(const std::shared_ptr<const void>& thing) {
  Keeper& keeper = the_keeper();
  const std::scoped_lock lock{keeper.mutex};
  std::erase_if(keeper.kept, [&](const Kept& kept) { return kept.thing == thing; });
}

}  // namespace tenter
