#pragma once

#include <any>
#include <functional>
#include <memory>
#include <string>

#include <tenter/io/task.hpp>

namespace tenter {

namespace detail {

struct Flights;
std::shared_ptr<Flights> make_flights();
Task<std::any> join_flight(std::shared_ptr<Flights> flights, std::string key,
                           std::function<Task<std::any>()> start);

}  // namespace detail

/// Lets the coroutines of one thread share a request that is in flight, such as sessions that ask
/// a service the same question. It caches nothing. Copies share their requests, which keep running
/// if every copy is gone.
template <class T>
class SingleFlight {
 public:
  /// Calls `start`, unless a request for `key` is in flight. All who wait get a copy of its result,
  /// or its exception.
  ///
  /// A caller that is cancelled throws at once, and the request goes on for the others. When the
  /// last has left, it is cancelled and not waited for. `start` is kept until the request ends, so
  /// it may be a coroutine lambda, and should capture by value.
  [[nodiscard]] Task<T> run(std::string key, std::function<Task<T>()> start) const {
    return as_typed(detail::join_flight(flights_, std::move(key),
                                        [start = std::move(start)] { return as_any(start); }));
  }

 private:
  static Task<std::any> as_any(std::function<Task<T>()> start) {
    T result = co_await start();
    co_return std::make_any<T>(std::move(result));
  }
  static Task<T> as_typed(Task<std::any> task) {
    std::any result = co_await std::move(task);
    co_return std::any_cast<T>(std::move(result));
  }

  std::shared_ptr<detail::Flights> flights_ = detail::make_flights();
};

}  // namespace tenter
