#include "commands/command_loop.hpp"

#include <csignal>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>

#include "commands/exit_code.hpp"

namespace tenter::app {
namespace {

/// As under nohup.
bool ignores_hang_up() {
  struct sigaction action{};
  return ::sigaction(SIGHUP, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace

void CommandLoop::run(Task<> task) {
  asio::signal_set signals{loop_, SIGINT, SIGTERM};
  if (!ignores_hang_up()) signals.add(SIGHUP);
  bool signalled = false;
  signals.async_wait([&](boost::system::error_code aborted, int /*signal*/) {
    if (aborted) return;
    signalled = true;
    cancel();
    signals.async_wait([](boost::system::error_code ended, int /*signal*/) {
      if (!ended) std::_Exit(exit_cancelled);
    });
  });

  std::optional<std::exception_ptr> ending;
  asio::co_spawn(loop_, std::move(task),
                 asio::bind_cancellation_slot(cancellation_.slot(), [&](std::exception_ptr error) {
                   ending = std::move(error);
                 }));
  loop_.restart();
  while (!ending) loop_.run_one();
  cancellation_.slot().clear();
  signals.cancel();
  loop_.poll();  // What is queued refers to this call's locals.
  if (*ending && signalled) throw Interrupted{};
  if (*ending) std::rethrow_exception(*ending);
}

void CommandLoop::cancel() {
  asio::post(loop_, [this] { cancellation_.emit(asio::cancellation_type::terminal); });
}

}  // namespace tenter::app
