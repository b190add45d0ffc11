// Asks a policy service about each command. Answers are cached, sessions with the same question
// share one request, and a person is asked when the service is down.
#include <iostream>
#include <map>

#include <tenter/tenter.hpp>
#include <tenter/testing/test_loop.hpp>
#include <tenter/testing/test_session.hpp>

#include "stub_service.hpp"

using namespace tenter;
using namespace std::chrono_literals;

class PolicyCache : public std::enable_shared_from_this<PolicyCache> {
 public:
  explicit PolicyCache(const std::string& url) : service_{url, {.timeout = 2s}} {}

  Task<bool> allows(json::value question) {
    const std::string key = json::serialize(question);
    const auto known = answers_.find(key);
    if (known != answers_.end() && LoopClock::now() < known->second.expiry)
      co_return known->second.allowed;
    // The request may outlast this call, so it owns what it uses.
    const auto request = [self = shared_from_this(), key, question] {
      return self->ask(key, question);
    };
    co_return co_await in_flight_.run(key, request);
  }

 private:
  struct Answer {
    bool allowed;
    Deadline expiry;
  };

  Task<bool> ask(std::string key, json::value question) {
    const HttpResponse response = co_await service_.post("/check", question);
    const bool allowed = response.parsed().at("allow").as_bool();
    if (answers_.size() >= 10'000) answers_.clear();
    answers_[key] = {allowed, deadline_after(5min)};
    co_return allowed;
  }

  HttpClient service_;
  SingleFlight<bool> in_flight_;
  std::map<std::string, Answer> answers_;
};

Hook policy_hook(const std::string& url) {
  return before_tool(
      "policy",
      [policy =
           std::make_shared<PolicyCache>(url)](const BeforeToolContext& call) -> Task<Verdict> {
        const json::value question{{"tenant", call.tenant()},
                                   {"command", call.string_arg("command")}};
        if (co_await policy->allows(question)) co_return Verdict::proceed();
        co_return Verdict::skip("Policy forbids that command.");
      },
      {.matcher = "run_command", .timeout = 5s, .on_failure = OnFailure::ask, .guard = true});
}

int main() {
  testing::TestLoop loop;
  int requests = 0;
  HookManager hooks;
  hooks.register_hook(policy_hook(stub::serve(loop.executor(), [&](const json::value& question) {
    ++requests;
    if (question.at("command") == "make outage") throw std::runtime_error{"down"};
    return json::value{{"allow", question.at("command") != "make deploy"}};
  })));
  const auto judge = [&](const char* command) {
    testing::TestSession session{{.tenant = "acme"}};
    return hooks.execute_before_tool(session.call("run_command", {{"command", command}}));
  };

  for (int i = 0; i < 99; ++i) asio::co_spawn(loop.executor(), judge("make test"), asio::detached);
  loop.run(judge("make test"));
  const Decision deploy = loop.run(judge("make deploy"));
  loop.run(judge("make test"));  // from the cache
  std::cout << hooks.stats().front().calls << " sessions asked, and the service got " << requests
            << " requests\n"
            << "make deploy: " << deploy.text << '\n';
  if (loop.run(judge("make outage")).action == Verdict::Action::ask)
    std::cout << "in an outage: asks a person\n";
  loop.run(hooks.drain());
}
