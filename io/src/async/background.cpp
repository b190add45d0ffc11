#include "async/background.hpp"

#include "async/cancellation.hpp"

namespace tenter {

void Background::Job::cancel() const {
  if (const auto signal = signal_.lock()) signal->emit(asio::cancellation_type::terminal);
}

Background::Job Background::spawn(const asio::any_io_executor& executor, Task<> task) {
  auto signal = std::make_shared<asio::cancellation_signal>();
  Job job;
  job.signal_ = signal;
  const auto slot = signal->slot();
  launch(executor, slot, run(state_, std::move(signal), std::move(task)));
  return job;
}

RootTask Background::run(std::shared_ptr<State> state,
                         std::shared_ptr<asio::cancellation_signal> signal, Task<> task) {
  const auto entry = state->jobs.emplace(state->jobs.end());
  entry->signal_ = signal;
  co_await asio::this_coro::throw_if_cancelled(false);
  co_await std::move(task);
  state->jobs.erase(entry);
  state->job_ended.notify_all();
}

Task<> Background::finish(Deadline deadline) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  while (size() > 0) {
    if (is_cancelled(caller) || Clock::now() >= deadline) {
      cancel();
      co_await state_->job_ended.wait();
    } else {
      co_await state_->job_ended.wait(deadline);
    }
  }
}

void Background::cancel() {
  // A copy, because a task may end inside `emit`.
  for (const Job& job : std::list{state_->jobs}) job.cancel();
}

}  // namespace tenter
