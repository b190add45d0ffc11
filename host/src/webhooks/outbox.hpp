#pragma once

#include <memory>
#include <string>
#include <vector>

#include "store/sql_store.hpp"

namespace tenter {

/// One event for one endpoint.
struct Delivery {
  std::string id;
  std::string body;
  /// With this one.
  int attempts = 0;
};

/// The table of what webhooks have yet to be told. A delivery that is under way is not due for a
/// short while, so whichever host finds it due again takes over from one that has crashed.
class Outbox {
 public:
  /// For how long `take` and `postpone` keep others away from a delivery that is under way.
  static constexpr Duration lease = std::chrono::seconds{4};

  explicit Outbox(std::shared_ptr<SqlStore> store) : store_{std::move(store)} {}

  /// For the transaction that stores the event. `bare` is sent once the session is deleted.
  static Statement insertion(std::string endpoint, std::string session, std::string body,
                             std::string bare);

  Task<std::vector<std::string>> endpoints_with_work();
  Task<std::vector<Delivery>> take(std::string endpoint, std::size_t count);
  Task<> postpone(std::vector<std::string> ids, Duration delay);
  Task<> remove(std::string id);
  /// Removes some that are older, and gives their number.
  Task<std::size_t> give_up(Duration age);

 private:
  std::shared_ptr<SqlStore> store_;
};

}  // namespace tenter
