#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/journal/journal.hpp>
#include <tenter/llm/message.hpp>
#include <tenter/runtime/approval.hpp>
#include <tenter/runtime/tracer.hpp>
#include <tenter/tools/workspace.hpp>

namespace tenter {

/// A call whose approver deferred.
struct PendingApproval {
  std::string call_id;
  std::string tool;
  json::object args;
  std::string reason;
  /// Unguessable, and the same after a resume.
  std::string id;
  /// As in `ApprovalRequest`, but redacted.
  std::string diff;
  /// What `Approval::allow_always` would grant.
  std::vector<std::string> rules;
  /// If the call is a child session's: the name of its subagent.
  std::string agent;
};

struct SessionOptions {
  static constexpr std::size_t max_metadata_keys = 64;

  /// Absent: one in memory, for this session alone.
  std::optional<Journal> journal;
  /// Recorded with the session. Snapshots need it.
  std::optional<Workspace> workspace;
  /// Recorded too, for the hooks. The metadata has at most 64 keys, and 4,096 bytes for each.
  std::string tenant;
  Metadata metadata;
};

class Session;

/// All there is to a session: between runs it holds no coroutine, connection or descriptor.
/// One run at a time uses it, and it must outlive that run. While it lives, nobody else can
/// resume its session.
class AgentState {
 public:
  /// Starts a session with a random id. It is stored when its first run starts. Throws
  /// `std::invalid_argument` for too much metadata, or more than `max_images_per_message`.
  explicit AgentState(std::string prompt, const SessionOptions& options = {}, Images images = {});

  /// Takes up a stored session, and kills what is left of any command that a crash interrupted.
  /// The next run tells the model that such a call's outcome is unknown, and repeats no call that
  /// had started. Throws `JournalError`.
  static Task<AgentState> resume(Journal journal, std::string session_id);

  AgentState(AgentState&& other) noexcept;
  AgentState& operator=(AgentState&& other) noexcept;
  ~AgentState();

  [[nodiscard]] const std::string& session_id() const;
  [[nodiscard]] Journal journal() const;
  /// Empty if the session was started without one.
  [[nodiscard]] const std::filesystem::path& workspace() const;

  /// The history so far. A prompt joins it once a run's hooks have passed it. A reply's results
  /// follow it, in the order of its calls, once all exist.
  [[nodiscard]] History messages() const;
  /// The part of the message at `position` that the user wrote, without the rules and the hooks'
  /// context that came with it. Empty for any other message.
  [[nodiscard]] std::string_view users_words(std::size_t position) const;

  /// Whether the model has answered, so that a run would only give the last result again.
  [[nodiscard]] bool is_answered() const;

  /// Gives the next run something to answer. Calls that had not yet started, such as those that
  /// wait for an approval, are then cancelled. Throws `std::logic_error` during a run, and
  /// `std::invalid_argument` for more than `max_images_per_message`.
  void add_prompt(std::string prompt, Images images = {});

  /// The traces of the runs that start from now on continue `parent`. A run that goes on after a
  /// wait or a crash stays in the trace that it began in.
  void set_trace_parent(TraceContext parent);

  /// What a `waiting` run has no answer for.
  [[nodiscard]] std::vector<PendingApproval> pending_approvals() const;

  /// Settles a pending approval; call `run_agent` again to store that and go on. A denial is final.
  /// An approved call runs with the arguments that were shown, unless a hook or a deny rule now
  /// stops it. Throws `std::invalid_argument` if no such approval is pending.
  void answer(std::string_view call_id, const Approval& approval);

  /// Allows what these permission rules match for the rest of the session, as
  /// `Approval::allow_always` does. Throws `std::invalid_argument` for a bad rule.
  void grant(std::vector<std::string> rules);

 private:
  friend class Session;
  explicit AgentState(std::unique_ptr<Session> session);

  std::unique_ptr<Session> session_;
};

}  // namespace tenter
