#include "async/background.hpp"

#include <boost/asio/execution_context.hpp>

#include <tenter/io/cancellation.hpp>

namespace tenter {
namespace {

/// A loop's destructor takes its tasks apart, and leaves their signals pointing at operations that
/// are gone. What a task owned may try to cancel it just then, so from here on that does nothing.
class LoopEnd : public asio::execution_context::service {
 public:
  static inline asio::execution_context::id id;

  explicit LoopEnd(asio::execution_context& loop) : service{loop} {}

  std::shared_ptr<bool> has_come = std::make_shared<bool>(false);

 private:
  void shutdown() override { *has_come = true; }
};

}  // namespace

struct Background::Signal : asio::cancellation_signal {
  std::shared_ptr<const bool> has_loop_ended;
};

void Background::Job::cancel() const {
  const auto signal = signal_.lock();
  if (signal && !*signal->has_loop_ended) signal->emit(asio::cancellation_type::terminal);
}

Background::Job Background::spawn(const asio::any_io_executor& executor, Task<> task) {
  auto signal = std::make_shared<Signal>();
  signal->has_loop_ended =
      asio::use_service<LoopEnd>(asio::query(executor, asio::execution::context)).has_come;
  Job job;
  job.signal_ = signal;
  const auto slot = signal->slot();
  launch(executor, slot, run(state_, std::move(signal), std::move(task)));
  return job;
}

RootTask Background::run(std::shared_ptr<State> state, std::shared_ptr<Signal> signal,
                         Task<> task) {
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
