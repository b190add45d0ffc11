#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_future.hpp>

#include <tenter/testing/test_loop.hpp>

#include "async/virtual_time.hpp"
#include "core/context_data.hpp"
#include "support/hook_rig.hpp"

namespace tenter::test {

namespace {

using testing::TestLoop;

Task<> hang_forever(const Invocation& /*call*/) {
  return sleep_for(1000h);
}

void break_down(const SessionContext& /*context*/) {
  throw std::runtime_error{"broken"};
}

Task<> count_after(Duration wait, int& count) {
  co_await sleep_for(wait);
  if (++count == 2) throw std::runtime_error{"the second broke"};
}

/// Keeps what it is told of hooks that no chain waited for.
struct ReportedSession final : SessionLink {
  Task<> write_transcript(fs::path /*file*/) override { co_return; }
  void tell_model(std::string_view /*text*/) override {}
  void set_value(std::string_view /*key*/, json::value /*value*/) override {}
  [[nodiscard]] const json::object& values() const override { return no_values; }
  void report_hook(const HookReport& report) override {
    reports.push_back(
        fmt::format("{} {}: {}{}", report.name, report.verdict, report.error, report.notice));
  }

  json::object no_values;
  Strings reports;
};

}  // namespace

TEST_CASE("a decision lists its failures and one can ask a person") {
  const LogCapture log;
  TestLoop loop;
  HookManager hooks;
  hooks.register_hook(
      before_tool("throws", [](const Invocation&) { throw std::runtime_error{"broken"}; }));
  hooks.register_hook(before_tool("hangs", hang_forever, {.on_failure = OnFailure::ask}));
  hooks.register_hook(before_tool("allows", [](const Invocation&) { return Verdict::allow(); }));

  const Decision decision = loop.run(hooks.execute_before_tool("tool", {}));
  CHECK(decision.action == Verdict::Action::ask);
  CHECK(decision.decided_by == "hangs");
  REQUIRE(decision.failures.size() == 2);
  CHECK((decision.failures[0].error == "broken" && !decision.failures[0].timed_out));
  CHECK((decision.failures[1].hook == "hangs" && decision.failures[1].timed_out));
  CHECK(hooks.stats()[1].max >= 30s);
  CHECK_THROWS_WITH(after_tool("late", hang_forever, {.on_failure = OnFailure::ask}),
                    has("nobody can be asked"));
}

TEST_CASE("a hook answers by itself before its deadline") {
  HookManager hooks;
  hooks.register_hook(before_tool("careful",
                                  [](const BeforeToolContext& call) -> Task<Verdict> {
                                    try {
                                      co_await with_deadline(call.deadline() - 1min,
                                                             hang_forever(call));
                                    } catch (const TimedOut&) {
                                      co_return Verdict::skip("The service is slow.");
                                    }
                                    co_return Verdict::proceed();
                                  },
                                  {.timeout = 1h}));
  CHECK(testing::run(hooks.execute_before_tool("tool", {})).text == "The service is slow.");
  CHECK(hooks.stats()[0].max / 1min >= 58);
}

TEST_CASE("a hook's deadline runs while it waits for its own semaphore") {
  const LogCapture log;
  Semaphore none{0};
  HookManager hooks;
  hooks.register_hook(
      before_tool("waits", [&](const Invocation&) -> Task<> { co_await none.acquire(); }));
  CHECK(testing::run(hooks.execute_before_tool("tool", {})).failures.at(0).timed_out);
}

TEST_CASE("before_model can block and a timing that cannot says so") {
  const LogCapture log;
  const auto quota = [](const SessionContext&) { return Guidance::block("over quota"); };
  HookManager hooks;
  hooks.register_hook(session_hook(Timing::after_model, "late", quota));
  hooks.register_hook(GENERATE(true, false)
                          ? session_hook(Timing::before_model, "quota", quota)
                          : session_hook(Timing::before_model, "quota", break_down,
                                         {.on_failure = OnFailure::block}));
  CHECK(testing::run(hooks.execute(SessionContext{Timing::before_model})).blocked_by == "quota");
  CHECK(testing::run(hooks.execute(SessionContext{Timing::after_model})).blocked_by.empty());
  CHECK_THAT(log.text(), has("hook late (after_model) blocked, which is ignored"));
}

TEST_CASE("drain flushes and waits for what hooks have spawned") {
  const LogCapture log;
  TestLoop loop;
  int sent = 0;
  int flushed = 0;
  HookManager hooks{{.max_background_tasks = 3}};
  hooks.register_hook(before_tool(
      "ships", [&](const BeforeToolContext& call) { return call.spawn(count_after(2h, sent)); },
      {.on_drain = [&] { return count_after(3h, flushed); }}));
  for (int i = 0; i < 3; ++i)
    CHECK(loop.run(hooks.execute_before_tool("tool", {})).failures.empty());
  CHECK_THAT(loop.run(hooks.execute_before_tool("tool", {})).failures.at(0).error, has("3 tasks"));
  CHECK(sent == 0);
  CHECK(loop.run(hooks.drain()));
  CHECK(sent == 3);
  CHECK(flushed == 1);
  CHECK(hooks.stats()[0].failures == 2);
  CHECK_THAT(log.text(), has("in the background: the second broke"));

  CHECK_FALSE(loop.run(hooks.drain(1h)));
  loop.run(sleep_for(5h));
  CHECK(flushed == 1);
}

TEST_CASE("an async hook's failures and true times are counted") {
  HookRig rig;
  const bool by_setting = GENERATE(true, false);
  rig.add({.event = "PostToolUse",
           .target = (by_setting ? ""s : R"(echo '{"async": true}'; )"s) + "sleep 0.3; exit 1",
           .async = by_setting});
  CHECK(rig.touch() == "ok");
  rig.loop.run(rig.external.close(60s));
  const HookStats stats = rig.hooks.stats().at(0);
  CHECK(stats.async);
  CHECK(stats.calls == 1);
  CHECK(stats.failures == 1);
  CHECK(stats.p50 >= 300ms);
}

TEST_CASE("an async hook's timeout and notice reach its session") {
  HookRig rig;
  rig.add({.event = "Stop", .target = "sleep 60", .timeout = 50ms, .async = true, .name = "slow"});
  rig.add({.event = "Stop",
           .target = R"(echo '{"systemMessage": "Sent."}')",
           .async = true,
           .name = "chatty"});
  const auto session = std::make_shared<ReportedSession>();
  rig.loop.run(rig.hooks.execute(
      detail::SessionContextData::context_of({.timing = Timing::stop, .session = session})));
  rig.loop.run(rig.external.close(60s));
  std::ranges::sort(session->reports);
  CHECK(session->reports ==
        Strings{"chatty proceed: Sent.", "slow failed: it missed its deadline of 50 ms"});
  CHECK(rig.hooks.stats()[0].timeouts == 1);
}

TEST_CASE("a listener's time is not the next hook's") {
  HookManager hooks{{.stall_threshold = 1h}};
  for (const char* name : {"first", "second"})
    hooks.register_hook(before_tool(name, [](const Invocation&) {}));
  const Decision decision = testing::run(
      hooks.execute_before_tool({"tool", {}}, [](const HookReport&) { skip_time(2h); }));
  CHECK(decision.failures.empty());
  CHECK(hooks.stats()[1].stalls == 0);
  CHECK(hooks.stats()[1].max < 2h);
}

TEST_CASE("a cancellation that a busy loop delivers late is no timeout") {
  Loop loop;
  HookManager hooks;
  hooks.register_hook(before_tool("hangs", [&](const Invocation& call) {
    loop.cancel();
    asio::post(loop.io(), [] { skip_time(1h); });
    return hang_forever(call);
  }));
  CHECK(loop.run(hooks.execute_before_tool("tool", {})).outcome == Outcome::cancelled);
  CHECK(hooks.stats()[0].failures == 0);
  CHECK(hooks.stats()[0].timeouts == 0);
}

TEST_CASE("stalls are watched on strands that move between threads") {
  const LogCapture log;
  const auto keep_calling = [](HookManager hooks) -> Task<std::uint64_t> {
    for (int i = 0; i < 200; ++i) co_await hooks.execute_before_tool("tool", {});
    co_return hooks.stats()[0].stalls;
  };
  asio::thread_pool threads{3};
  std::vector<std::future<std::uint64_t>> stalls;
  for (int i = 0; i < 3; ++i) {
    HookManager hooks;
    hooks.register_hook(before_tool("hops", [calls = 0](const Invocation&) mutable -> Task<> {
      co_await asio::post(co_await asio::this_coro::executor, asio::use_awaitable);
      co_await off_loop([] {});
      if (++calls == 100) std::this_thread::sleep_for(60ms);
    }));
    stalls.push_back(
        asio::co_spawn(asio::make_strand(threads), keep_calling(hooks), asio::use_future));
  }
  for (auto& count : stalls) CHECK(count.get() >= 1);
}

}  // namespace tenter::test
