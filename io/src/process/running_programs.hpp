#pragma once

#include <sys/types.h>

#include <mutex>
#include <set>

#include <boost/asio/execution_context.hpp>

#include <tenter/io/task.hpp>

namespace tenter {

/// The programs that one loop has started, so that another thread can end them if that loop hangs.
class RunningPrograms : public asio::execution_context::service {
 public:
  static inline asio::execution_context::id id;

  explicit RunningPrograms(asio::execution_context& loop) : service{loop} {}

  static RunningPrograms& of(const asio::any_io_executor& executor);

  void add(pid_t leader);
  /// Call it before the leader is reaped, after which its id may pass to a stranger.
  void remove(pid_t leader);
  /// Kills each with all that it has started, and gives their number. Blocks.
  std::size_t kill_all();

 private:
  void shutdown() override {}

  std::mutex mutex_;
  std::set<pid_t> leaders_;
};

}  // namespace tenter
