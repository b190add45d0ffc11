#include "async/virtual_time.hpp"

#include <atomic>

namespace tenter {

namespace {

std::atomic<Duration::rep> skipped{0};
std::atomic<long> outside_work{0};

}  // namespace

Deadline LoopClock::now() noexcept {
  return std::chrono::steady_clock::now() + Duration{skipped.load(std::memory_order_relaxed)};
}

void skip_time(Duration duration) {
  skipped += duration.count();
}

OutsideWork::OutsideWork() {
  ++outside_work;
}

OutsideWork::~OutsideWork() {
  --outside_work;
}

bool OutsideWork::is_going_on() {
  return outside_work > 0;
}

}  // namespace tenter
