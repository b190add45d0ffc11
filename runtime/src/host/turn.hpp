#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>

#include <tenter/runtime/events.hpp>
#include <tenter/runtime/session_host.hpp>

#include "host/feeds.hpp"
#include "host/ledger.hpp"
#include "host/process_gate.hpp"
#include "session/supervisor.hpp"

namespace tenter {

class Session;

/// What all the turns of a host share.
struct Premises {
  Premises(std::shared_ptr<SqlStore> sql_store, HostOptions host_options)
      : store{std::move(sql_store)}, options{std::move(host_options)} {}

  [[nodiscard]] std::shared_ptr<ProcessGate> new_gate() const {
    return std::make_shared<ProcessGate>(options.limits.max_processes,
                                         options.limits.max_processes_per_tenant);
  }

  std::shared_ptr<SqlStore> store;
  HostOptions options;
  Ledger ledger{store, options.limits};
  /// Two, because a call keeps its permit while its hooks run.
  std::shared_ptr<ProcessGate> tool_gate = new_gate();
  std::shared_ptr<ProcessGate> hook_gate = new_gate();
  Feeds feeds;
  EventEmitter events;
};

/// One stay of a session in memory: it is read from the journal, runs until it finishes or waits
/// for an approval, and is let go.
class Turn final : public Supervisor {
 public:
  enum class Outcome {
    done,
    has_more_work,
    /// The session was left as running, and has to be put back: because another process holds
    /// it or descriptors are short, because the host stopped it, or because the journal failed.
    postponed,
    abandoned,
    failed,
  };

  Turn(Premises& premises, SessionKey key) : premises_{premises}, key_{std::move(key)} {}

  /// Await it shielded. Cancel it after `cancel` has agreed, or after `abandon`.
  Task<Outcome> take();

  void steer(Letter letter);
  /// Returns whether this is the run of `message`, as far as is known yet.
  bool cancel(std::int64_t message);
  /// Nothing more is stored, so the journal is left as by a crash.
  void abandon() { abandoned_ = true; }

  Task<> commit(std::int64_t expected, std::vector<Record> records) override;
  Task<std::shared_ptr<void>> await_process_permit() override;

 private:
  Task<> carry_out(Orders orders);
  void brief(Orders& orders);
  Task<Equipment> equip(const Orders& orders);
  Task<> close_unrecorded(RunResult result);
  Posting posting_of(const std::vector<Record>& records);
  void end_at_once(Ending how);
  void note(const Balance& balance);

  Premises& premises_;
  SessionKey key_;
  /// Set while the session is in memory.
  Session* session_ = nullptr;
  std::int64_t message_ = 0;
  std::set<std::int64_t> heard_of_;
  std::int64_t charged_tokens_ = 0;
  bool has_questions_ = false;
  bool abandoned_ = false;
  Outcome outcome_ = Outcome::failed;
};

}  // namespace tenter
