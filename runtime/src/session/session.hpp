#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <tenter/io/condition.hpp>
#include <tenter/runtime/agent_state.hpp>

#include "session/run_control.hpp"
#include "session/session_resources.hpp"
#include "session/session_state.hpp"
#include "store/store.hpp"

namespace tenter {

std::string new_session_id();

/// Checks what a new session is given, and throws `std::invalid_argument`.
record::Opened opening_of(std::string workspace, std::string tenant, Metadata metadata);
/// For a prompt. Throws `std::invalid_argument`.
void require_few_images(std::size_t count);

/// What stands behind an `AgentState`. It is the one writer of a session's records, which it folds
/// into the state and then commits.
class Session {
 public:
  /// A new one, which the store has yet to hear of.
  Session(std::shared_ptr<JournalStore> store, record::Opened opened);
  /// The store holds `stored` of its records, which fold to `state`, and we have claimed it.
  Session(std::string id, std::shared_ptr<JournalStore> store, std::int64_t stored,
          std::unique_ptr<SessionState> state);
  /// The open descendant `child` of `root`, which folds and stores its records, and outlives it.
  Session(Session& root, int child);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  static Session& of(AgentState& state) { return *state.session_; }

  /// Folds in a new record, and keeps it for the next commit.
  void add(Record::Body body);
  /// Adds a record for each image that is new. The message gets the session's own copies, and a
  /// line of text for each that the session has no room for.
  void add_images(Message& message, const Images& images);
  /// Stores what was added. After one failure, all later commits fail too.
  Task<bool> commit();
  /// The same, but a failure is a `JournalError`.
  Task<> commit_or_throw();
  /// Goes on with the resources that the session had when it was last in memory.
  void adopt(std::shared_ptr<SessionResources> resources);

  /// Settles the question of the open call at `index`.
  void answer(std::size_t index, const Approval& approval);
  /// The same for any call in a root's tree.
  void answer(const TreeCall& call, const Approval& approval);
  /// For the whole tree. Throws `std::invalid_argument` for a bad rule.
  void grant(std::vector<std::string> rules) { root_.grant_for(number(), std::move(rules)); }

  /// It waits for the next run's hooks, and then for the open calls' results.
  void add_prompt(std::string text, Images images = {});
  void discard_prompt() {
    queued_prompt_.reset();
    queued_images_.clear();
  }
  [[nodiscard]] const Images& queued_images() const { return queued_images_; }
  [[nodiscard]] const std::optional<std::string>& queued_prompt() const { return queued_prompt_; }
  /// Adds a skill or rules to the next message. They outlast compaction, until `source` has others.
  void brief(std::string source, std::string text);
  /// Those that the model has, and those that it is about to get.
  [[nodiscard]] std::vector<PinnedText> briefings() const;
  [[nodiscard]] bool was_briefed(std::string_view source, std::string_view text) const;
  /// Gives the model what it has not been told yet. No call may be open.
  void deliver_prompts();

  [[nodiscard]] const SessionState& state() const { return *state_; }
  [[nodiscard]] const std::shared_ptr<SessionResources>& resources() const { return resources_; }
  [[nodiscard]] const std::shared_ptr<JournalStore>& store() const { return store_; }
  [[nodiscard]] const std::string& id() const { return resources_->id; }
  [[nodiscard]] const std::filesystem::path& workspace() const { return resources_->workspace; }
  [[nodiscard]] int step() const { return state_->step; }

  /// Itself, unless it is a child.
  [[nodiscard]] Session& root() const { return root_; }
  [[nodiscard]] bool is_child() const { return &root_ != this; }
  /// As in `Lineage`; 0 for a root.
  [[nodiscard]] int number() const { return is_child() ? resources_->lineage->number : 0; }
  /// Those of the whole tree; or null.
  [[nodiscard]] const std::shared_ptr<BackgroundCommands>& background() const {
    return root_.resources_->background;
  }
  /// A hook that ends the run of any session in a tree ends them all.
  [[nodiscard]] const std::optional<record::Halted>& halt() const { return root_.state_->run.halt; }

  /// How the last run ended or paused. The state must have an `ending`.
  [[nodiscard]] RunResult last_result() const;
  /// Why a commit failed.
  [[nodiscard]] const std::string& failure() const { return root_.failure_; }
  /// A run would have nothing to do. After a cancellation, the `stop` hooks still have their say.
  [[nodiscard]] bool is_settled() const {
    return state_->is_answered && !queued_prompt_ && state_->open_calls.empty() && state_->ending &&
           state_->ending->status != RunStatus::cancelled;
  }
  /// A new prompt or an undo has made the run that was under way out of date.
  [[nodiscard]] bool has_moved_on() const {
    return root_.state_->was_undone || root_.queued_prompt_;
  }

  /// Null unless a host runs the session.
  RunControl* control = nullptr;
  /// Of a root: what its descendants left when they began to wait.
  std::vector<std::shared_ptr<SessionResources>> paused_children;
  /// As in `AgentState::set_trace_parent`; or null.
  std::unique_ptr<const TraceContext> trace_parent;
  /// The waiting prompt has passed its hooks.
  bool is_prompt_checked = false;

  /// Marks the session as in use while it lives. Throws `std::logic_error` if it is already.
  class Use {
   public:
    explicit Use(Session& session);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    Session& session_;
  };

 private:
  friend class SessionShadows;

  void grant_for(int child, std::vector<std::string> rules);
  Task<bool> commit_own();
  Task<bool> commit_for_child();

  Session& root_ = *this;
  /// Null in a child.
  std::unique_ptr<SessionState> own_state_;
  const SessionState* state_;
  std::shared_ptr<SessionResources> resources_ = std::make_shared<SessionResources>();
  std::shared_ptr<JournalStore> store_;
  /// How many records commits have taken, and of how many the fate is known.
  std::int64_t stored_ = 0;
  std::int64_t settled_ = stored_;
  Condition commit_ended_;
  std::vector<Record> unsaved_;
  std::string failure_;
  bool is_in_use_ = false;

  // What the next prompt's record will hold.
  std::optional<std::string> queued_prompt_;
  Images queued_images_;
  /// Each source with its text.
  std::vector<std::pair<std::string, std::string>> queued_briefings_;
};

}  // namespace tenter
