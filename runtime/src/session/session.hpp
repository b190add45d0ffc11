#pragma once

#include <optional>
#include <string>
#include <vector>

#include <tenter/runtime/agent_state.hpp>

#include "journal/store.hpp"
#include "loop/budget.hpp"
#include "session/link.hpp"
#include "session/supervisor.hpp"
#include "session/window.hpp"

namespace tenter {

/// A call of the latest reply, while any of that reply's calls lacks a result.
struct OpenCall {
  /// Its approver deferred, on these terms.
  std::optional<PendingApproval> question;
  std::optional<Approval> answer;
  /// Its intent is on record, with these arguments if they differ from the request's.
  std::optional<std::string> started_with;
  MessagePtr result;
  /// As in `record::Asked`.
  std::vector<std::string> asked_paths;
};

class Model;

std::string new_session_id();

/// As in `record::Part`.
std::string skill_source(std::string_view name);

/// The state behind an `AgentState`. It is a fold of the session's records and of nothing else, so
/// a session that is read back is in the very state that it was left in.
class Session {
 public:
  /// The store holds `stored` of its records: none for a new session, and else we have claimed it.
  Session(std::string id, std::shared_ptr<JournalStore> store, std::int64_t stored);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  static Session& of(AgentState& state) { return *state.session_; }

  /// Folds in a record that is stored already.
  void replay(const Record& record);
  /// Folds in a new record, and keeps it for the next commit.
  void add(Record::Body body);
  /// Stores what was added. After one failure, all later commits fail too.
  Task<bool> commit();
  /// The same, but a failure is a `JournalError`.
  Task<> commit_or_throw();

  /// Settles the question of the open call at `index`.
  void answer(std::size_t index, const Approval& approval);

  /// It waits for the next run's hooks, and then for the open calls' results.
  void add_prompt(std::string text);
  void discard_prompt() { queued_prompt_.reset(); }
  [[nodiscard]] const std::optional<std::string>& queued_prompt() const { return queued_prompt_; }
  /// Adds a skill or rules to the next message. They outlast compaction, until `source` has others.
  void brief(std::string source, std::string text);
  /// Those that the model has, and those that it is about to get.
  [[nodiscard]] std::vector<Lasting> briefings() const;
  [[nodiscard]] bool was_briefed(std::string_view source, std::string_view text) const;
  /// Gives the model what it has not been told yet. No call may be open.
  void deliver_prompts();

  [[nodiscard]] const std::string& id() const { return link_->id; }
  [[nodiscard]] const std::shared_ptr<Link>& link() const { return link_; }
  [[nodiscard]] const std::shared_ptr<JournalStore>& store() const { return store_; }
  [[nodiscard]] const std::filesystem::path& workspace() const { return link_->workspace; }
  [[nodiscard]] const std::vector<MessagePtr>& history() const { return history_; }
  [[nodiscard]] const Window& window() const { return window_; }
  /// The number of the latest reply, and why that ended.
  [[nodiscard]] int step() const { return step_; }
  [[nodiscard]] StopReason stop() const { return stop_; }

  /// How the last run ended, unless something has happened since.
  [[nodiscard]] const std::optional<record::RunFinished>& ending() const { return ending_; }
  /// The same, for the caller of a run. There must be an `ending`.
  [[nodiscard]] RunResult last_result() const;
  /// What the records show of a run that waits or was interrupted.
  [[nodiscard]] Budget unfinished_budget() const { return {unfinished_steps_, unfinished_usage_}; }
  /// Why a commit failed.
  [[nodiscard]] const std::string& failure() const { return failure_; }

  [[nodiscard]] bool is_answered() const { return answered_; }
  /// A run would have nothing to do. After a cancellation, the `stop` hooks still have their say.
  [[nodiscard]] bool is_settled() const {
    return answered_ && !queued_prompt_ && ending_ && ending_->status != RunStatus::cancelled;
  }
  /// A new prompt, an undo or a host has made the calls that have not started out of date.
  [[nodiscard]] bool open_calls_are_stale() const {
    return undone_ || queued_prompt_ || (supervisor && supervisor->ends_at_once);
  }
  [[nodiscard]] std::span<const OpenCall> open_calls() const { return open_calls_; }
  [[nodiscard]] const ToolCall& requested_call(std::size_t index) const {
    return history_.back()->calls.at(index);
  }

  /// The current run's, which outlasts a wait for approval.
  Budget budget;
  /// What a model turned out to hold, when it refused a request as too long.
  std::pair<const Model*, double> learnt_context;
  /// The number of the latest that a call made; 0 if that is not known.
  int last_change_set = 0;
  /// Null unless a host runs the session.
  Supervisor* supervisor = nullptr;
  bool running = false;
  /// The `session_start` hooks have had their turn, and the `session_end` hooks have not.
  bool started = false;

 private:
  void apply(const record::Opened& opened);
  void apply(const record::Prompt& prompt);
  void apply(const record::RunStarted& started);
  void apply(const record::Replied& reply);
  void apply(const record::Asked& asked);
  void apply(const record::Answered& answered);
  void apply(const record::Intent& intent);
  void apply(const record::Result& result);
  void apply(const record::Changed& /*changed*/) {}
  void apply(const record::Hooked& /*hooked*/) {}
  void apply(const record::Took& /*took*/) {}
  void apply(const record::RunFinished& finished);
  void apply(const record::Undone& undone);
  void apply(const record::Deleted& deleted) const;
  void apply(const record::Compacted& compacted) { window_.apply(compacted); }
  void remember(MessagePtr message);

  std::shared_ptr<Link> link_ = std::make_shared<Link>();
  std::shared_ptr<JournalStore> store_;
  std::int64_t stored_;
  std::vector<Record> unsaved_;
  std::string failure_;

  std::vector<MessagePtr> history_;
  Window window_{history_};
  std::vector<OpenCall> open_calls_;
  std::optional<record::RunFinished> ending_;
  /// What Tenter itself has to tell the model, ahead of the next prompt.
  std::string notices_;
  std::optional<std::string> queued_prompt_;
  /// Each source with its text.
  std::vector<std::pair<std::string, std::string>> queued_briefings_;
  Usage unfinished_usage_;
  int unfinished_steps_ = 0;
  int step_ = 0;
  StopReason stop_ = StopReason::end;

  bool answered_ = false;
  bool undone_ = false;
};

}  // namespace tenter
