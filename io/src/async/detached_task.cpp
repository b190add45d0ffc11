#include "async/detached_task.hpp"

#include <tenter/io/cancellation.hpp>
#include <tenter/io/deadline.hpp>

namespace tenter {

void DetachedTask::start(const asio::any_io_executor& executor, Task<> task) {
  owner_.spawn(executor, run(state_, std::move(task)));
}

Task<> DetachedTask::run(std::shared_ptr<State> state, Task<> task) {
  try {
    co_await interruptible(std::move(task));
  } catch (...) {
    state->failure = std::current_exception();
  }
  state->has_ended = true;
  state->ended.notify_all();
}

Task<> DetachedTask::join(Deadline deadline) const {
  const auto caller = co_await asio::this_coro::cancellation_state;
  while (!has_ended()) {
    if (is_cancelled(caller)) throw_cancelled();
    if (Clock::now() >= deadline) throw TimedOut{};
    co_await state_->ended.wait(deadline);
  }
  if (state_->failure) std::rethrow_exception(state_->failure);
}

Task<> detail::run_until(Deadline deadline, Task<> task) {
  DetachedTask detached;
  detached.start(co_await asio::this_coro::executor, std::move(task));
  co_await detached.join(deadline);
}

}  // namespace tenter
