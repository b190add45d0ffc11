// Limits each tenant's tool calls with a token bucket, and tests that in virtual time.
#include <algorithm>
#include <iostream>
#include <map>

#include <tenter/tenter.hpp>
#include <tenter/testing/test_loop.hpp>
#include <tenter/testing/test_session.hpp>

using namespace tenter;
using namespace std::chrono_literals;

/// Lets a tenant make `burst` calls at once, and one more for each `interval`. Each process counts
/// for itself.
Hook rate_limit_hook(int burst, Duration interval) {
  return before_tool("rate_limit", [burst, interval, full_at = std::map<std::string, Deadline>{}](
                                       const BeforeToolContext& call) mutable {
    // A call that a person has approved has been paid for already.
    if (call.is_repeat()) return Verdict::proceed();

    // One time says all about a bucket: when it will be full again. A full one needs no entry.
    const Deadline now = LoopClock::now();
    if (!full_at.contains(call.tenant()))
      std::erase_if(full_at, [&](const auto& bucket) { return bucket.second <= now; });
    Deadline& full = full_at[call.tenant()];
    const Deadline after_call = std::max(full, now) + interval;
    if (const Duration wait = after_call - now - burst * interval; wait > 0s) {
      return Verdict::skip_for_now("Rate limit reached. Try again in " +
                                   std::to_string(wait / 1s + 1) + " s.");
    }
    full = after_call;
    return Verdict::proceed();
  });
}

Task<> make_calls(HookManager hooks, std::string tenant, int count) {
  testing::TestSession session{{.tenant = tenant}};
  int ran = 0;
  for (int i = 0; i < count; ++i) {
    const Decision decision = co_await hooks.execute_before_tool(session.call("list_files", {}));
    if (!decision.skipped()) ++ran;
  }
  std::cout << ran << " of " << count << " calls ran\n";
}

int main() {
  HookManager hooks;
  hooks.register_hook(rate_limit_hook(3, 20s));

  testing::TestLoop loop;
  std::cout << "acme: ";
  loop.run(make_calls(hooks, "acme", 5));
  std::cout << "globex: ";
  loop.run(make_calls(hooks, "globex", 2));
  loop.run(sleep_for(1min));
  std::cout << "acme, a minute later: ";
  loop.run(make_calls(hooks, "acme", 5));
}
