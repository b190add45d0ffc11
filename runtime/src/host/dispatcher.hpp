#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "async/background.hpp"
#include "host/fair_queue.hpp"
#include "host/turn.hpp"

namespace tenter {

/// Decides when each session that has work gets its turn. It only mirrors the ledger: a session
/// that is woken for nothing costs one look at the tables.
class Dispatcher {
 public:
  explicit Dispatcher(Premises& premises)
      : premises_{premises},
        queue_{premises.options.limits.max_running,
               premises.options.limits.max_running_per_tenant} {}

  Task<> start();
  Task<> drain(Deadline deadline);
  [[nodiscard]] bool is_open() const { return stage_ == Stage::open; }

  /// The session may have work.
  void wake(const SessionKey& session);
  void steer(const SessionKey& session, Letter letter);
  /// The ledger says that the run of `message` is cancelled. That needs no place in the queue.
  void cancel(const SessionKey& session, std::int64_t message);

  /// Keeps turns away from an idle session for as long as the result lives.
  Task<std::shared_ptr<void>> hold(SessionKey session);

 private:
  /// A session has one while it is queued, has its turn, or is held.
  struct Seat {
    std::string tenant;
    bool queued = false;
    bool woken_again = false;
    Turn* turn = nullptr;
    Background::Job job;
  };

  void admit_waiting();
  void begin(const std::string& session);
  Task<> attend(SessionKey session);
  Task<> put_back(const std::string& session, Turn::Outcome outcome);
  void vacate(const SessionKey& session);
  Task<> expire_approvals();

  Premises& premises_;
  asio::any_io_executor executor_;
  enum class Stage { unstarted, open, draining };
  Stage stage_ = Stage::unstarted;
  FairQueue<std::string> queue_;
  std::unordered_map<std::string, Seat> seats_;
  Condition vacated_;
  Condition draining_;
  Background turns_;
  Background chores_;
};

}  // namespace tenter
