#include <map>

#include <tenter/io/deadline.hpp>
#include <tenter/io/single_flight.hpp>

#include "async/detached_task.hpp"
#include "async/scope_exit.hpp"

namespace tenter {

namespace {

/// Those who wait for it own it.
struct Flight {
  std::shared_ptr<std::optional<std::any>> result = std::make_shared<std::optional<std::any>>();
  DetachedTask task;
};

}  // namespace

struct detail::Flights {
  std::map<std::string, std::weak_ptr<void>> by_key;
};

std::shared_ptr<detail::Flights> detail::make_flights() {
  return std::make_shared<Flights>();
}

Task<std::any> detail::join_flight(std::shared_ptr<Flights> flights, std::string key,
                                   std::function<Task<std::any>()> start) {
  const auto executor = co_await asio::this_coro::executor;
  auto flight = std::static_pointer_cast<Flight>(flights->by_key[key].lock());
  const ScopeExit leave{[&] {
    flight.reset();
    const auto entry = flights->by_key.find(key);
    if (entry != flights->by_key.end() && entry->second.expired()) flights->by_key.erase(entry);
  }};
  if (!flight || flight->task.has_ended()) {
    flight = std::make_shared<Flight>();
    flights->by_key[key] = flight;
    flight->task.start(executor, store_result(start(), flight->result));
  }
  co_await flight->task.join();
  co_return flight->result->value();
}

}  // namespace tenter
