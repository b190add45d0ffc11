#include "async/watchdog.hpp"

#include "async/timer.hpp"

namespace tenter {

struct Watchdog::State : std::enable_shared_from_this<State> {
  State(const asio::any_io_executor& executor, Deadline due, std::function<void()> action)
      : timer{executor}, deadline{due}, on_expiry{std::move(action)} {}

  void arm() {
    timer.expires_at(deadline);
    // An expired timer's handler is already queued, and may run after its owner is gone.
    timer.async_wait([weak = weak_from_this()](boost::system::error_code aborted) {
      if (aborted) return;
      if (const auto state = weak.lock()) state->check();
    });
  }

  void check() {
    if (Clock::now() < deadline) {
      arm();
    } else if (!std::exchange(expired, true)) {
      on_expiry();
    }
  }

  Timer timer;
  Deadline deadline;
  std::function<void()> on_expiry;
  bool expired = false;
};

Watchdog::Watchdog(const asio::any_io_executor& executor, Deadline deadline,
                   std::function<void()> on_expiry)
    : state_{std::make_shared<State>(executor, deadline, std::move(on_expiry))} {
  state_->arm();
}

Watchdog::~Watchdog() = default;

void Watchdog::move_to(Deadline deadline) {
  state_->deadline = deadline;
  if (deadline < state_->timer.expiry()) state_->arm();
}

bool Watchdog::expired() const {
  return state_->expired;
}

}  // namespace tenter
