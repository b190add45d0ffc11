#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "records/record.hpp"
#include "session/budget.hpp"
#include "session/window.hpp"

namespace tenter {

/// A call of a client tool, from its intent until its result.
struct ClientWait {
  std::string id;
  std::string context;
  std::string decided_by;
  Decider decider = Decider::none;
  WallTime since;
};

/// A call of the latest reply, while any of that reply's calls lacks a result.
struct OpenCall {
  std::optional<record::Asked> question;
  std::optional<record::Answered> answer;
  /// Its intent is on record, with these arguments if they differ from the request's.
  std::optional<std::string> started_with;
  bool may_write = false;
  std::shared_ptr<const ClientWait> wait;
  MessagePtr result;
};

/// What lasts from a run's start to its end, through any waits and crashes.
struct RunState {
  Budget budget;
  std::optional<record::Halted> halt;
  /// The size that its latest compaction left; 0 if it has had none.
  std::int64_t tokens_after_compaction = 0;
};

/// As in `record::Part`.
std::string skill_source(std::string_view name);

/// All that a session knows. Only `apply` changes it, from the record alone, so a session that is
/// read back, on any thread or machine, is in the very state that it was left in.
class SessionState {
 public:
  /// The most that hooks can have for the model at one step.
  static constexpr std::size_t max_note_bytes = std::size_t{1} << 20U;

  SessionState() = default;
  SessionState(const SessionState&) = delete;
  SessionState& operator=(const SessionState&) = delete;
  ~SessionState() = default;

  void apply(const Record& record);

  [[nodiscard]] const ToolCall& requested_call(std::size_t index) const {
    return history.back()->calls.at(index);
  }

  /// Null if the session has no image with that digest.
  [[nodiscard]] const Image* find_image(std::string_view digest) const;

  record::Opened opened;
  /// As in `record::Configured`; or null.
  json::value agent;
  bool is_deleted = false;
  std::vector<MessagePtr> history;
  Window window{history};
  /// The number of the latest reply, and why that ended.
  int step = 0;
  StopReason stop = StopReason::end;
  /// The latest reply is an answer.
  bool is_answered = false;
  /// Nothing has followed the latest reply, so its `after_model` hooks may not have run.
  bool has_just_replied = false;
  std::vector<OpenCall> open_calls;
  /// Files were put back since the last prompt.
  bool was_undone = false;

  /// Of the present run; or blank, between runs.
  RunState run;
  bool is_in_run = false;
  /// How the last run ended or paused, unless something has happened since.
  std::optional<record::RunFinished> ending;
  /// Of all runs, estimates included.
  std::int64_t total_tokens = 0;
  /// The same, as the server reported them, with their cost.
  Usage total_usage;

  /// For the model, with the next prompt: what Tenter has to say, and what hooks have.
  std::string notices;
  std::string notes;
  /// The paths that calls have worked on since the latest reply, as in `record::Intent`.
  std::vector<std::string> places;

  std::vector<std::string> granted_rules;
  /// What hooks keep.
  json::object values;
  std::map<std::string, SeenFile> seen_files;

 private:
  void on(const record::Opened& record) { opened = record; }
  void on(const record::Configured& configured) { agent = configured.agent; }
  void on(const record::StoredImage& stored) { images_.push_back(stored.image.value()); }
  void on(const record::Prompt& prompt);
  void on(const record::RunStarted& started);
  void on(const record::Replied& reply);
  void on(const record::Asked& asked);
  void on(const record::Answered& answered) { open_calls.at(answered.index).answer = answered; }
  void on(const record::Granted& granted);
  void on(const record::Intent& intent);
  void on(const record::Result& result);
  void on(const record::Spent& spent);
  void on(const record::Compacted& compacted);
  void on(const record::Noted& noted);
  void on(const record::Continued& continued);
  void on(const record::Halted& halted);
  void on(const record::Stored& stored);
  void on(const record::RunFinished& finished);
  void on(const record::Undone& undone);
  void on(const record::Deleted& /*deleted*/) { is_deleted = true; }
  void on(const record::Moved& moved) { opened.workspace = moved.workspace; }
  void on(const record::Changed& /*changed*/) {}
  void on(const record::Connected& /*connected*/) {}
  void on(const record::Hooked& /*hooked*/) {}
  void on(const record::Took& /*took*/) {}

  /// A message that was read back only refers to its images.
  [[nodiscard]] MessagePtr with_image_data(MessagePtr message) const;
  void remember(MessagePtr message);
  void remember(const std::vector<SeenFile>& files);

  /// Of the record that is being applied.
  WallTime time_;
  Images images_;
  /// The texts in `notes`; and those that the model has been given since its latest reply.
  std::set<std::string> pending_notes_;
  std::set<std::string> given_notes_;
};

}  // namespace tenter
