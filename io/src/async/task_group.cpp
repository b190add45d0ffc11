#include "async/task_group.hpp"

#include <tenter/io/cancellation.hpp>

namespace tenter {

void TaskGroup::spawn(Task<> task) {
  const Signal signal = children_.emplace_back(std::make_shared<asio::cancellation_signal>());
  launch(executor_, signal->slot(), run_child(signal, std::move(task)));
}

RootTask TaskGroup::run_child(Signal signal, Task<> task) {
  co_await asio::this_coro::throw_if_cancelled(false);
  if (cancelled_) signal->emit(asio::cancellation_type::terminal);
  try {
    co_await std::move(task);
  } catch (...) {
    if (!failure_) failure_ = std::current_exception();
  }
  std::erase(children_, signal);
  child_ended_.notify_all();
}

Task<> TaskGroup::join(std::size_t running) {
  const auto owner = co_await asio::this_coro::cancellation_state;
  while (true) {
    if (failure_ || is_cancelled(owner)) cancel();
    if (children_.size() <= (failure_ ? 0 : running)) break;
    co_await child_ended_.wait();
  }
  if (failure_) std::rethrow_exception(failure_);
}

void TaskGroup::cancel() {
  if (std::exchange(cancelled_, true)) return;
  // A copy, because a child may end inside `emit`.
  for (const Signal& child : std::vector{children_}) child->emit(asio::cancellation_type::terminal);
}

}  // namespace tenter
