#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <tenter/io/condition.hpp>

#include "core/shadow_store.hpp"
#include "store/store.hpp"

namespace tenter {

class Session;

/// Stores the records of one root session's shadow hooks, which may come after its last run and
/// after its `AgentState` has gone. It lasts while the session is in memory or such a hook runs.
class SessionShadows final : public ShadowStore {
 public:
  /// A host stores late records itself, and gives `take_late_record`.
  static std::shared_ptr<SessionShadows> make(Session& session,
                                              std::function<void(Record)> take_late_record);
  /// That of an earlier `Session` with this id on this thread, if its hooks are still at work.
  static std::shared_ptr<SessionShadows> find(const std::string& id);
  /// Await it before claiming a session, since storing a late record claims it too.
  static Task<> finish_writing(std::string id);

  SessionShadows(std::string id, std::function<void(Record)> take_late_record)
      : id_{std::move(id)}, take_late_record_{std::move(take_late_record)} {}
  SessionShadows(const SessionShadows&) = delete;
  SessionShadows& operator=(const SessionShadows&) = delete;
  ~SessionShadows() override;

  void set_value(std::string_view key, json::value value) override;
  Task<> flush() override;

  /// Takes a record that its session is no longer there for. Others than a shadow hook's are lost.
  void add(Record::Body body);

  void attach(Session& session);
  void detach();
  /// The session's run has ended, so no commit of its own may follow.
  void on_idle() { changed_.notify_all(); }

 private:
  [[nodiscard]] bool has_unsaved() const;
  Task<> write();
  Task<> commit_between_runs();
  Task<> append_pending();

  std::string id_;
  std::function<void(Record)> take_late_record_;
  /// Null while it is not in memory.
  Session* session_ = nullptr;
  std::shared_ptr<JournalStore> store_;
  /// While it is not in memory: how many records it last had, and those that are to follow.
  std::int64_t length_ = 0;
  std::vector<Record> pending_;
  bool is_flushing_ = false;
  bool is_writing_ = false;
  Condition changed_;
};

}  // namespace tenter
