#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>

#include <tenter/host/session_host.hpp>
#include <tenter/runtime/events.hpp>

#include "runs/host_context.hpp"
#include "session/run_control.hpp"

namespace tenter {

class Session;

/// A session while it is in memory: it is read from the journal, runs until it finishes or waits
/// for an approval or a client, and is let go.
class HostedRun final : public RunControl {
 public:
  enum class Outcome {
    done,
    /// The session was left as running, and has to be queued again: because something is short or
    /// out of reach for now, because the host stopped it, or because the journal failed.
    postponed,
    abandoned,
    failed,
  };

  /// `node` has given the session a lease.
  HostedRun(HostContext& context, SessionKey key, std::string node)
      : context_{context}, key_{std::move(key)}, node_{std::move(node)} {}

  /// Await it shielded. Cancel it when `update` says so, or once it `is_abandoned`.
  Task<Outcome> execute();

  /// Takes what was read after the run began. Returns whether that cancels it.
  bool update(RunUpdates updates);
  /// Has the session take its late records, if it is in memory by now.
  void take_late_records();
  /// The run stops at the end of its step, for another node to go on with.
  void hand_over();
  /// Passes a delta on to the session's readers, on any node.
  void relay(const Event& event);
  /// Gives them all the text of the reply under way, if it has any.
  void repeat_reply();
  void add_reader_node(std::string node) { reader_nodes_.insert(std::move(node)); }

  [[nodiscard]] const SessionKey& key() const { return key_; }
  [[nodiscard]] const std::string& node() const { return node_; }
  [[nodiscard]] bool runs_a_tool() const { return !running_calls_.empty(); }

  Task<> commit(std::int64_t expected, std::vector<Record> records) override;
  Task<std::shared_ptr<void>> await_process_permit() override;
  std::shared_ptr<void> try_background_permit() override;
  Task<std::optional<Approval>> await_answer(std::string id) override;
  Task<std::optional<Approval>> find_answer(std::string id) override;

 private:
  Task<> carry_out(Assignment assignment);
  void prepare(Assignment& assignment);
  Task<Equipment> equip(const Assignment& assignment);
  Task<Equipment> own_equipment(const std::string& workspace);
  Task<> close_unrecorded(RunResult result);
  TableChanges changes_for(const std::vector<Record>& records);
  void add_deliveries(TableChanges& changes) const;
  Equipment no_equipment();
  void end_at_once(Ending how);
  void steer(QueuedMessage queued);
  void require_lease(bool starts_a_tool);
  void tell_readers(const Event& event);

  HostContext& context_;
  SessionKey key_;
  std::string node_;
  /// The other nodes that have readers.
  std::set<std::string> reader_nodes_;
  /// The text of the reply under way, and its step; which is 0 before the first.
  std::string reply_;
  int reply_step_ = 0;
  /// How many records are stored.
  std::int64_t length_ = 0;
  /// By `place_of`: those whose intent is stored, and that have no result yet.
  std::set<std::size_t> running_calls_;
  /// Set while the session is in memory.
  Session* session_ = nullptr;
  std::string model_name_;
  /// A cancellation that overtook the assignment.
  std::int64_t cancelled_message_ = 0;
  std::set<std::int64_t> heard_of_;
  std::int64_t charged_tokens_ = 0;
  bool has_questions_ = false;
  bool met_outage_ = false;
  Outcome outcome_ = Outcome::failed;
};

}  // namespace tenter
