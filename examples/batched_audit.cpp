// Sends audit records to a collector in batches: when ten have gathered, after five seconds, and
// at shutdown. No call waits for the collector.
#include <deque>
#include <iostream>

#include <tenter/tenter.hpp>
#include <tenter/testing/test_loop.hpp>
#include <tenter/testing/test_session.hpp>

#include "stub_service.hpp"

using namespace tenter;
using namespace std::chrono_literals;

class Shipper {
 public:
  explicit Shipper(const std::string& url) : collector_{url} {}

  /// Returns whether a sender has to be started.
  bool add(json::value record) {
    if (queue_.size() >= 10'000)
      throw std::runtime_error{"the collector is behind; a record is lost"};
    queue_.push_back(std::move(record));
    if (queue_.size() == batch_size) hurry_.notify_all();
    return !is_sending_;
  }

  /// Runs until the queue is empty. After a failure the records stay there for the next sender.
  Task<> send() {
    is_sending_ = true;
    try {
      while (!queue_.empty()) {
        if (queue_.size() < batch_size && !is_draining_) co_await hurry_.wait(deadline_after(5s));
        const auto count = static_cast<std::ptrdiff_t>(std::min(queue_.size(), batch_size));
        const json::value batch = json::array(queue_.begin(), queue_.begin() + count);
        const HttpResponse response = co_await collector_.post("/records", batch);
        if (!response.ok()) throw std::runtime_error{"HTTP " + std::to_string(response.status)};
        queue_.erase(queue_.begin(), queue_.begin() + count);
      }
    } catch (...) {
      is_sending_ = is_draining_ = false;
      throw;
    }
    is_sending_ = is_draining_ = false;
  }

  Task<> flush() {
    is_draining_ = true;
    hurry_.notify_all();
    if (!is_sending_) co_await send();
  }

 private:
  static constexpr std::size_t batch_size = 10;

  HttpClient collector_;
  std::deque<json::value> queue_;
  Condition hurry_;
  bool is_sending_ = false;
  bool is_draining_ = false;
};

Hook audit_hook(const std::string& url) {
  // The hook owns the shipper, and the manager keeps the hook until what it spawned has ended.
  const auto shipper = std::make_shared<Shipper>(url);
  return after_tool("audit",
                    [shipper](const AfterToolContext& call) -> Task<> {
                      const json::value record{{"tenant", call.tenant()},
                                               {"session", call.session_id()},
                                               {"call", call.call_id()},
                                               {"tool", call.tool()},
                                               {"outcome", to_string(call.outcome())}};
                      if (shipper->add(record)) co_await call.spawn(shipper->send());
                    },
                    {.every_call = true, .on_drain = [shipper] { return shipper->flush(); }});
}

int main() {
  testing::TestLoop loop;
  std::size_t arrived = 0;
  HookManager hooks;
  hooks.register_hook(audit_hook(stub::serve(loop.executor(), [&](const json::value& batch) {
    std::cout << "a batch of " << batch.as_array().size() << '\n';
    return json::value(arrived += batch.as_array().size());
  })));

  testing::TestSession session{{.tenant = "acme"}};
  for (int i = 0; i < 25; ++i) {
    loop.run(hooks.execute_after_tool(session.call("list_files", {}), {.text = "a.txt"}));
    loop.run(sleep_for(100ms));
  }
  std::cout << "draining\n";
  loop.run(hooks.drain(10s));
  std::cout << arrived << " records arrived\n";
}
