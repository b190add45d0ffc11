#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <tenter/hooks/timing.hpp>
#include <tenter/io/task.hpp>
#include <tenter/tools/change.hpp>
#include <tenter/tools/tool.hpp>

namespace tenter {

/// What became of a call.
enum class Outcome {
  ok,
  /// The tool failed, or the call named an unknown tool or had invalid arguments.
  error,
  /// By a hook: the call, or all of its changes.
  skipped,
  /// By permission.
  denied,
  /// Never started, or stopped.
  cancelled,
  /// A crash interrupted it.
  unknown,
};

/// The enumerator's name, as records and JSON spell it.
std::string_view to_string(Outcome outcome);

/// What let a call run, or stopped it.
enum class Decider {
  /// Nothing did, as when a crash interrupted the call.
  none,
  hook,
  /// A permission rule; and the permission mode.
  rule,
  mode,
  /// Whoever answered the request for approval.
  approver,
  /// The tool is unknown, or the arguments do not fit it.
  validation,
  /// A path leads outside the workspace, or a file has changed since the call was approved.
  workspace,
  cancellation,
  /// The call could not be recorded.
  journal,
};

/// The enumerator's name, as records and JSON spell it.
std::string_view to_string(Decider decider);

/// How a call ended, as the `after_tool` chain gets it.
struct CallResult {
  Outcome outcome = Outcome::ok;
  /// What the model is told.
  std::string text;
  /// The hook, mode or approver that let the call run or stopped it; or `validation`, `workspace`,
  /// `cancellation` or `journal`.
  std::string decided_by;
  /// Whether the tool was started.
  bool ran = true;
  /// The tool's own time.
  Duration duration{};
  /// What earlier hooks have for the model. The `after_tool` chain starts by adding it to `text`.
  std::string context;
  /// What `decided_by` names.
  Decider decider = Decider::none;
  ResultDetails details;
  /// They go when a hook replaces or withholds the text.
  Images images;
};

namespace detail {
struct ApplyData;
struct HookRegistry;
struct RegisteredHook;
struct ResultData;
struct RunningHook;
struct SessionContextData;
}  // namespace detail

/// What every context says of the hook that it is given to.
class HookContext {
 public:
  /// When this call of the hook is cancelled, at the earliest, unless its session is cancelled
  /// first. Give inner work an earlier deadline, to have time for an answer of your own.
  [[nodiscard]] Deadline deadline() const { return deadline_; }

  /// Starts `task`, and returns when it first suspends. It outlasts this call and the session, and
  /// `HookManager::drain` waits for it, so it must own what it uses. If it throws, that counts as a
  /// failure of the hook. Throws `std::runtime_error` if the hook has `max_background_tasks`
  /// already.
  [[nodiscard]] Task<> spawn(Task<> task) const;

 private:
  friend class HookRunner;
  friend struct detail::RunningHook;

  Deadline deadline_ = Deadline::max();
  /// Weak, because a hook may keep a copy of its context.
  std::weak_ptr<const detail::HookRegistry> registry_;
  detail::RegisteredHook* hook_ = nullptr;
};

/// What a `before_tool` or `permission_request` hook sees: the call, as earlier hooks left it. It
/// stays valid until the handler ends, even past the deadline.
class BeforeToolContext : public Invocation, public HookContext {
 public:
  explicit BeforeToolContext(Invocation call) : Invocation{std::move(call)} {}

  /// Whether the chain has run for this call before: a guard is consulted again after a rewrite,
  /// and every hook when an approved call is resumed. A hook that counts calls should not count
  /// these.
  [[nodiscard]] bool is_repeat() const { return is_repeat_; }

 private:
  friend class BeforeChain;

  bool is_repeat_ = false;
};

/// What a `before_apply` hook sees: the call as it ran, and what it would change. It stays valid
/// until the handler ends, even past the deadline.
class ApplyContext : public Invocation, public HookContext {
 public:
  /// For a test of a hook.
  ApplyContext(Invocation call, std::vector<Change> changes);

  /// All that earlier hooks have not rejected, sorted by path. It is never empty.
  [[nodiscard]] std::span<const Change> changes() const;
  /// Blocks.
  [[nodiscard]] Original original(const Change& change) const;
  /// If a `before_tool` hook asked about the call, and it was approved: that hook's reason.
  [[nodiscard]] const std::string& approved_question() const;
  /// When the call started, on the clock of `file_clock_now`.
  [[nodiscard]] std::int64_t started() const;

 private:
  friend class ApplyChain;
  friend struct detail::ApplyData;

  std::shared_ptr<const detail::ApplyData> data_;
};

/// What a `before_connect` hook sees: the call, and where its command wants to connect. It stays
/// valid until the handler ends, even past the deadline.
class ConnectContext : public Invocation, public HookContext {
 public:
  ConnectContext(Invocation call, std::string host, std::uint16_t port)
      : Invocation{std::move(call)}, host_{std::move(host)}, port_{port} {}

  /// A name in lower case, or an address in its usual form, without brackets.
  [[nodiscard]] const std::string& host() const { return host_; }
  [[nodiscard]] std::uint16_t port() const { return port_; }

 private:
  std::string host_;
  std::uint16_t port_;
};

/// What an `after_tool` hook sees: the call as it ran, and its result as earlier hooks left it.
/// It stays valid until the handler ends, even past the deadline.
class AfterToolContext : public Invocation, public HookContext {
 public:
  AfterToolContext(Invocation call, CallResult result);

  [[nodiscard]] const std::string& result() const;
  [[nodiscard]] Outcome outcome() const;
  [[nodiscard]] const std::string& decided_by() const;
  /// What `decided_by` names.
  [[nodiscard]] Decider decider() const;
  [[nodiscard]] Duration duration() const;
  /// As the tool gave them, whatever hooks have made of its text.
  [[nodiscard]] const ResultDetails& details() const;
  /// None once a hook has replaced the result.
  [[nodiscard]] const Images& images() const;

 private:
  friend class AfterChain;
  friend struct detail::ResultData;

  std::shared_ptr<detail::ResultData> result_;
};

/// What a session hook sees. `Timing` says what `subject` and `text` are; otherwise they are empty.
/// It stays valid until the handler ends, even past the deadline.
class SessionContext : public HookContext {
 public:
  /// An event outside any session.
  explicit SessionContext(Timing timing, std::string subject = {}, std::string text = {});

  [[nodiscard]] Timing timing() const;
  /// What the hook's matcher is held against.
  [[nodiscard]] const std::string& subject() const;
  [[nodiscard]] const std::string& text() const;
  /// Of a `user_prompt_submit`: the prompt's.
  [[nodiscard]] const Images& images() const;
  /// Whether a `stop` hook has sent the model back to work in this run already.
  [[nodiscard]] bool stop_hook_active() const;

  /// Of a `notification`: the call that waits, without its secrets. Otherwise null.
  [[nodiscard]] const Invocation* call() const;
  /// Of a `notification`: the approval. In a host it is pending by now. Otherwise empty.
  [[nodiscard]] const std::string& approval_id() const;

  [[nodiscard]] std::string_view session_id() const;
  /// How many replies the session has had.
  [[nodiscard]] int step() const;
  /// These are as in `Invocation`.
  [[nodiscard]] const std::string& agent() const;
  [[nodiscard]] std::string_view root_session_id() const;
  [[nodiscard]] const std::string& tenant() const;
  [[nodiscard]] const std::map<std::string, std::string>& metadata() const;
  [[nodiscard]] std::filesystem::path workspace() const;
  [[nodiscard]] SessionValues session_values() const;

 private:
  friend struct detail::SessionContextData;
  explicit SessionContext(std::shared_ptr<const detail::SessionContextData> data)
      : data_{std::move(data)} {}

  std::shared_ptr<const detail::SessionContextData> data_;
};

}  // namespace tenter
