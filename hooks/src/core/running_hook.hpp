#pragma once

#include "core/registry.hpp"
#include "core/session_link.hpp"

namespace tenter {

/// A hook in its manager, for work that outlasts a chain. It keeps the hook's handler alive.
struct detail::RunningHook {
  Registry registry;
  RegisteredHook* hook;

  /// Throws `std::logic_error` for a context that no manager gave out.
  static RunningHook of(const HookContext& context);

  /// Counts and logs a failure, and gives it as it may be shown. `session` may be null.
  [[nodiscard]] HookFailure record_failure(std::string_view error, bool timed_out,
                                           const SessionLink* session) const;

  /// Runs `task` until it first suspends, as one of the hook's background tasks.
  void spawn(const asio::any_io_executor& executor, Task<> task) const;
};

using detail::RunningHook;

}  // namespace tenter
