#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <tenter/agent/webhook.hpp>
#include <tenter/io/http.hpp>
#include <tenter/runtime/events.hpp>

#include "async/background.hpp"
#include "webhooks/outbox.hpp"

namespace tenter {

/// Posts what is in the outbox, as Standard Webhooks specifies. Each endpoint has places of its
/// own, so a slow one delays no other.
class WebhookSender {
 public:
  using Source = std::function<const std::vector<Webhook>&()>;

  WebhookSender(std::shared_ptr<SqlStore> store, Source source)
      : outbox_{std::move(store)}, source_{std::move(source)} {}

  [[nodiscard]] bool has_listener(const std::string& tenant) const;
  /// Adds what puts the event, with `more` fields, in the outbox. Call `wake` once that is
  /// committed.
  void add_deliveries(Statements& statements, const std::string& tenant, const Event& event,
                      const json::object& more) const;
  void wake();

  void start(const asio::any_io_executor& executor);
  /// What has not been delivered by then stays in the outbox.
  Task<> stop(Deadline deadline);

 private:
  struct Endpoint {
    std::string url;
    /// Several, while one replaces another.
    std::vector<std::string> keys;
    std::optional<HttpClient> client;
    std::set<std::string> under_way;
    bool is_failing = false;
  };

  Task<> run();
  Task<> renew_and_expire();
  void follow_source();
  Task<> fill_places(std::shared_ptr<Endpoint> endpoint, std::string name);
  Task<> deliver(std::shared_ptr<Endpoint> endpoint, Delivery delivery);
  /// Gives why it failed, or nothing.
  static Task<std::string> post(Endpoint& endpoint, const Delivery& delivery);

  Outbox outbox_;
  Source source_;
  std::vector<Webhook> known_;
  std::map<std::string, std::shared_ptr<Endpoint>> endpoints_;
  bool may_have_work_ = true;
  bool is_stopped_ = false;
  Deadline next_renewal_;
  Deadline next_sweep_;
  Condition woken_;
  Background deliveries_;
  Background rounds_;
};

}  // namespace tenter
