#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <tenter/host/session_host.hpp>

#include "audit/undone_steps.hpp"
#include "records/record.hpp"

namespace tenter {

/// `more` has the fields that only the journal can give, which an `Event` lacks.
StreamedEvent streamed(const Event& event, const json::object& more = {});

/// For an `Event` that is made from records.
Invocation past_call(const std::string& tool, json::object args, const std::string& id, int step);

/// Turns a session's records, from its first, into its stored events. The same records always give
/// the same events and ids, so the ids need no storing. A run that waited or crashed, and went on,
/// starts and finishes once.
class EventFold {
 public:
  /// Events up to the id `after` are counted, and not given.
  EventFold(std::string session, std::int64_t after)
      : session_{std::move(session)}, after_{after} {}

  void add(const Record& record, std::vector<StreamedEvent>& events);
  [[nodiscard]] bool has_passed_start() const { return last_id_ >= after_; }

 private:
  struct Call {
    bool announced = false;
    bool has_finished = false;
    std::string args;
    std::string decided_by;
    Decider decider = Decider::none;
    /// Of its approval, while that is pending.
    std::string approval;
    std::vector<HookTrace> hooks;
    /// The child session that it has started; or 0.
    int child = 0;
    /// For its `tool_finished`: what it changed, what was rejected, and its connections.
    json::object effects;
  };

  /// How far the session, or one of its children, has got.
  struct Progress {
    int child = 0;
    std::string agent;
    /// The call that started the child.
    std::string parent_call_id;
    /// The root's step at that call, and whether the call has ended.
    int root_step = 0;
    bool has_ended = false;
    int step = 0;
    MessagePtr reply;
    std::vector<Call> calls;
  };

  void on(const record::Nested& nested);
  void on(const record::Took& took);
  void on(const record::RunStarted& started);
  void on(const record::Prompt& prompt);
  void on(const record::Replied& reply);
  void on(const record::Asked& asked);
  void on(const record::Answered& answered);
  void on(const record::Intent& intent);
  void on(const record::Result& result);
  void on(const record::Changed& changed);
  void on(const record::Connected& connected);
  void on(const record::Hooked& hooked);
  void on(const record::Compacted& compacted);
  void on(const record::RunFinished& finished);
  void on(const record::Undone& undone);
  void on(const record::Forked& forked);
  void on(const auto& /*other*/) {}

  void announce_run(const record::Prompt* prompt);
  Call& announce_call(std::size_t index);
  Call& advance(std::size_t index, const CallTrace& trace, bool runs);
  void add_hooks(std::size_t index, const PackedHooks& hooks);
  void end_child(int number);
  void resolve(std::size_t index, const Approval& approval);
  void emit_for_hook(const record::Hooked& hooked);
  void emit_for_shadow(const record::Hooked& hooked);
  void emit_for_call(std::size_t index, std::string_view args, Event event, json::object more = {});
  void emit(Event event, json::object more = {});

  std::string session_;
  std::int64_t after_;
  std::int64_t last_id_ = 0;
  std::vector<StreamedEvent>* events_ = nullptr;
  WallTime time_;

  enum class Stage { between_runs, starting, running };
  Stage stage_ = Stage::between_runs;
  /// What hooks did before `run_started`, which waits for its prompt.
  std::vector<record::Hooked> early_hooks_;
  std::vector<std::int64_t> messages_;
  /// The one whose run this is.
  std::int64_t message_ = 0;
  UndoneSteps undone_;
  Progress root_;
  std::map<int, Progress> children_;
  /// Whose record is being added.
  Progress* at_ = nullptr;
};

}  // namespace tenter
