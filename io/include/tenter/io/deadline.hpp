#pragma once

#include <memory>
#include <optional>
#include <stdexcept>

#include <tenter/io/task.hpp>

namespace tenter {

/// What `with_deadline` and `with_timeout` throw.
class TimedOut : public std::runtime_error {
 public:
  TimedOut() : runtime_error{"timed out"} {}
};

namespace detail {

Task<> run_until(Deadline deadline, Task<> task);

template <class T>
Task<> store_result(Task<T> task, std::shared_ptr<std::optional<T>> result) {
  result->emplace(co_await std::move(task));
}

}  // namespace detail

/// Gives `task`'s result, or rethrows its exception, as soon as there is one. At the deadline it
/// throws `TimedOut`, and if the caller is cancelled, `boost::system::system_error`.
///
/// In those two cases `task` is cancelled but not waited for, so it must own all that it uses: let
/// it be a function with parameters by value, and not a lambda with captures.
template <class T>
Task<T> with_deadline(Deadline deadline, Task<T> task) {
  if constexpr (std::is_void_v<T>) {
    co_await detail::run_until(deadline, std::move(task));
  } else {
    const auto result = std::make_shared<std::optional<T>>();
    co_await detail::run_until(deadline, detail::store_result(std::move(task), result));
    co_return std::move(*result).value();
  }
}

/// `with_deadline`, for the time from this call.
template <class T>
Task<T> with_timeout(Duration timeout, Task<T> task) {
  return with_deadline(deadline_after(timeout), std::move(task));
}

}  // namespace tenter
