#include <pthread.h>

#include <tenter/testing/test_loop.hpp>

#include "async/scope_exit.hpp"
#include "support/support.hpp"

namespace tenter::test {

namespace {

using testing::TestLoop;

Task<int> answer_after(Duration wait, int answer) {
  co_await sleep_for(wait);
  if (answer < 0) throw std::runtime_error{"broken"};
  co_return answer;
}

Task<> ignore_cancellation_for(Duration wait, std::shared_ptr<bool> has_ended) {
  co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation{});
  co_await sleep_for(wait);
  *has_ended = true;
}

/// While it lives, no thread can start.
auto forbid_threads() {
  const auto set_stack_size = [](std::size_t bytes) {
    pthread_attr_t attributes;
    std::size_t before = 0;
    ::pthread_getattr_default_np(&attributes);
    ::pthread_attr_getstacksize(&attributes, &before);
    ::pthread_attr_setstacksize(&attributes, bytes);
    ::pthread_setattr_default_np(&attributes);
    ::pthread_attr_destroy(&attributes);
    return before;
  };
  return ScopeExit{[=, before = set_stack_size(std::size_t{1} << 60U)] { set_stack_size(before); }};
}

}  // namespace

TEST_CASE("an injected logger gets every message until it is removed") {
  const LogCapture usual;
  Strings messages;
  set_logger([&](LogLevel level, std::string_view message) {
    if (level == LogLevel::error) throw std::runtime_error{"the logger broke"};
    messages.emplace_back(message);
  });
  write_log(LogLevel::warning, "{first}");
  write_log(LogLevel::error, "lost");
  set_logger({});
  write_log(LogLevel::warning, "{second}");
  CHECK(messages == Strings{"{first}"});
  CHECK_THAT(usual.text(), has("{second}") && !has("first"));
}

TEST_CASE("a test loop skips to each timer in order") {
  TestLoop loop;
  std::vector<int> order;
  for (const int days : {3, 1, 2}) {
    asio::co_spawn(loop.executor(), answer_after(24h * days, days),
                   [&](const std::exception_ptr&, int answer) { order.push_back(answer); });
  }
  const Deadline start = LoopClock::now();
  loop.run(sleep_for(60h));
  CHECK(order == std::vector{1, 2});
  CHECK((LoopClock::now() - start) / 1h == 60);
}

TEST_CASE("a test loop lets threads and processes take real time") {
  TestLoop loop{{.patience = 1min}};
  CHECK(loop.run(with_timeout(1h, off_loop([] {
                                std::this_thread::sleep_for(20ms);
                                return 7;
                              }))) == 7);
  const ProcessOutput output =
      loop.run(capture_process({.command = {"/bin/sh", "-c", "cat; echo oops >&2; exit 3"},
                                .environment = allow_listed_environment(),
                                .input = "in"}));
  CHECK(output.code == 3);
  CHECK(output.out == "in");
  CHECK(output.err == "oops\n");
  CHECK(loop.run(capture_process({.command = {"yes"}}, 1000)).ending ==
        ProcessResult::Ending::stopped_by_sink);
}

TEST_CASE("a deadline passes on results and exceptions at once") {
  TestLoop loop;
  const Deadline start = LoopClock::now();
  CHECK(loop.run(with_timeout(10h, answer_after(1s, 7))) == 7);
  CHECK_THROWS_WITH(loop.run(with_timeout(10h, answer_after(1s, -1))), "broken");
  CHECK(LoopClock::now() - start < 10h);
}

TEST_CASE("neither a deadline nor a cancellation waits for the loser") {
  TestLoop loop;
  const auto has_ended = std::make_shared<bool>();
  CHECK_THROWS_AS(loop.run(with_timeout(1h, ignore_cancellation_for(10h, has_ended))), TimedOut);
  loop.cancel_after(1h);
  CHECK_THROWS_AS(loop.run(with_timeout(5h, ignore_cancellation_for(10h, has_ended))),
                  boost::system::system_error);
  CHECK_FALSE(*has_ended);
  loop.run(sleep_for(10h));
  CHECK(*has_ended);
}

TEST_CASE("a shared request goes on until its last caller has left") {
  TestLoop loop;
  const SingleFlight<int> requests;
  int started = 0;
  int finished = 0;
  const auto request = [&]() -> Task<int> {
    ++started;
    co_await sleep_for(2h);
    co_return ++finished;
  };
  loop.cancel_after(1h);
  int other = 0;
  const auto join_later = [&]() -> Task<> {
    co_await sleep_for(1min);
    other = co_await requests.run("key", request);
  };
  asio::co_spawn(loop.executor(), join_later, [](const std::exception_ptr&) {});
  CHECK_THROWS_AS(loop.run(requests.run("key", request)), boost::system::system_error);
  loop.run(sleep_for(2h));
  CHECK(other == 1);
  CHECK(started == 1);

  loop.cancel_after(1h);
  CHECK_THROWS(loop.run(requests.run("key", request)));
  loop.run(sleep_for(2h));
  CHECK(started == 2);
  CHECK(finished == 1);
  CHECK_THROWS_WITH(loop.run(requests.run("key", [] { return answer_after(1s, -1); })), "broken");
  CHECK(loop.run(requests.run("key", request)) == 2);
}

TEST_CASE("a semaphore gives no permit at its deadline") {
  TestLoop loop;
  Semaphore semaphore{1};
  Semaphore::Permit held = loop.run(semaphore.acquire());
  CHECK(loop.run(semaphore.acquire(deadline_after(1h))) == nullptr);
  held.reset();
  CHECK(loop.run(semaphore.acquire(deadline_after(1h))) != nullptr);
}

TEST_CASE("work for which no thread can start fails and never runs") {
  TestLoop loop;
  int runs = 0;
  const auto work = [&] { return ++runs; };
  {
    const auto guard = forbid_threads();
    CHECK_THROWS_AS(loop.run(off_loop(work)), std::system_error);
  }
  CHECK(loop.run(off_loop(work)) == 1);

  // With one thread, further work queues for that one.
  const auto guard = forbid_threads();
  std::atomic<bool> is_released = false;
  asio::co_spawn(loop.executor(), off_loop([&] { is_released.wait(false); }),
                 [](const std::exception_ptr&) {});
  asio::co_spawn(loop.executor(), off_loop(work), [](const std::exception_ptr&, int) {});
  asio::post(loop.executor(), [&] {
    is_released = true;
    is_released.notify_one();
  });
  CHECK(loop.run(off_loop(work)) == 3);
}

}  // namespace tenter::test
