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

/// Of a call that can outlast its run: one of a client tool, or of `spawn_agent`.
struct CallStart {
  /// As in `record::Intent`.
  std::string wait_id;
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
  std::shared_ptr<const CallStart> start;
  MessagePtr result;
  /// The number of the child session that it has started; or 0.
  int child = 0;
  /// As in `record::Asked`.
  WallTime began;

  [[nodiscard]] bool waits_for_client() const { return start && child == 0; }
};

/// What lasts from a run's start to its end, through any waits and crashes.
struct RunState {
  Budget budget;
  std::optional<record::Halted> halt;
  /// The size that its latest compaction left; 0 if it has had none.
  std::int64_t tokens_after_compaction = 0;
  /// How many child sessions it has started, with theirs.
  int children = 0;
  /// Null unless it is traced.
  std::shared_ptr<const RunSpan> span;
};

/// As in `record::Part`.
std::string skill_source(std::string_view name);

class SessionState;
struct Descendants;

/// An open call of a session, or of its descendant `child`.
struct TreeCall {
  int child = 0;
  const SessionState* state = nullptr;
  std::size_t index = 0;

  [[nodiscard]] const OpenCall& open() const;
  [[nodiscard]] const ToolCall& request() const;
  [[nodiscard]] bool awaits_answer() const { return open().question && !open().answer; }
};

/// All that a session knows. Only `apply` changes it, from the record alone, so a session that is
/// read back, on any thread or machine, is in the very state that it was left in.
class SessionState {
 public:
  /// The most that hooks can have for the model at one step.
  static constexpr std::size_t max_note_bytes = std::size_t{1} << 20U;

  SessionState();
  SessionState(const SessionState&) = delete;
  SessionState& operator=(const SessionState&) = delete;
  ~SessionState();

  void apply(const Record& record);

  /// The message that holds the open calls.
  [[nodiscard]] const Message& requester() const {
    return users_calls ? *users_calls : *history.back();
  }
  [[nodiscard]] const ToolCall& requested_call(std::size_t index) const {
    return requester().calls.at(index);
  }

  /// Null if the session has no image with that digest.
  [[nodiscard]] const Image* find_image(std::string_view digest) const;

  /// For a root: the open calls of the session `child`, which is 0 for itself, and of all below it.
  [[nodiscard]] std::vector<TreeCall> open_calls_under(int child = 0) const;
  /// For a root: itself, or a descendant; null once that has given its result.
  [[nodiscard]] const SessionState* state_of(int child) const;
  /// Likewise; empty for itself.
  [[nodiscard]] std::string agent_of(int child) const;

  /// Null until a root has had a child.
  std::unique_ptr<Descendants> descendants;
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
  /// A denial has cancelled those of the open calls that have not started.
  bool is_rest_denied = false;
  std::vector<OpenCall> open_calls;
  /// Null unless those are the user's own.
  MessagePtr users_calls;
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
  /// Those of the user's own calls, which go with `notices`.
  Images notice_images;
  /// Of all that are stored.
  std::size_t image_bytes = 0;
  /// The paths that calls have worked on since the latest reply, as in `record::Intent`.
  std::vector<std::string> places;

  std::vector<std::string> granted_rules;
  /// What hooks keep.
  json::object values;
  json::object shadow_values;
  std::map<std::string, SeenFile> seen_files;

 private:
  void on(const record::Opened& record) { opened = record; }
  void on(const record::Configured& configured) { agent = configured.agent; }
  void on(const record::StoredImage& stored) {
    image_bytes += images_.emplace_back(stored.image.value()).size();
  }
  void on(const record::Prompt& prompt);
  void on(const record::RunStarted& started);
  void on(const record::Replied& reply);
  void on(const record::Asked& asked);
  void on(const record::Answered& answered) {
    open_calls.at(answered.index).answer = answered;
    is_rest_denied |= answered.denies_rest;
  }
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
  void on(const record::Forked& forked);
  void on(const record::Deleted& /*deleted*/) { is_deleted = true; }
  void on(const record::Moved& moved) { opened.workspace = moved.workspace; }
  void on(const record::Changed& /*changed*/) {}
  void on(const record::Connecting& /*connecting*/) {}
  void on(const record::Connected& /*connected*/) {}
  void on(const record::Hooked& /*hooked*/) {}
  void on(const record::Took& /*took*/) {}
  void on(const record::Nested& nested);

  void fold(const Record& record);
  /// Opens and closes children, by a record that `parent` is about to fold.
  void track_children(const SessionState& parent, const Record& record);

  /// A message that was read back only refers to its images.
  [[nodiscard]] MessagePtr with_image_data(MessagePtr message) const;
  void remember(MessagePtr message);
  void remember(const std::vector<SeenFile>& files);

  /// Of the record that is being applied.
  WallTime time_;
  /// A root has those of its whole tree.
  Images images_;
  /// Null in a root.
  const SessionState* root_ = nullptr;
  /// The texts in `notes`; and those that the model has been given since its latest reply.
  std::set<std::string> pending_notes_;
  std::set<std::string> given_notes_;
};

struct Descendants {
  struct Child {
    std::string agent;
    SessionState state;
    /// The place of its latest reply's first call among `calls`.
    int first_call = 0;
  };

  /// Those whose `spawn_agent` call has no result yet, by their numbers.
  std::map<int, Child> open;
  int latest = 0;
  /// How many calls they have all made during the root's latest step.
  int calls = 0;
};

}  // namespace tenter
