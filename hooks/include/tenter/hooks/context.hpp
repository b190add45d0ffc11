#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <tenter/hooks/timing.hpp>
#include <tenter/io/task.hpp>
#include <tenter/tools/tool.hpp>

namespace tenter {

/// What became of a call.
enum class Outcome {
  ok,
  /// The tool failed, or the call named an unknown tool or had invalid arguments.
  error,
  /// By a hook.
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
};

namespace detail {
struct ResultData;
struct SessionContextData;
}  // namespace detail

/// What a `before_tool` or `permission_request` hook sees: the call, as earlier hooks left it. It
/// stays valid until the handler ends, even past the deadline.
class BeforeToolContext : public Invocation {
 public:
  explicit BeforeToolContext(Invocation call) : Invocation{std::move(call)} {}
};

/// What an `after_tool` hook sees: the call as it ran, and its result as earlier hooks left it.
/// It stays valid until the handler ends, even past the deadline.
class AfterToolContext : public Invocation {
 public:
  AfterToolContext(Invocation call, CallResult result);

  [[nodiscard]] const std::string& result() const;
  [[nodiscard]] Outcome outcome() const;
  [[nodiscard]] const std::string& decided_by() const;
  [[nodiscard]] Duration duration() const;

 private:
  friend class AfterChain;
  friend struct detail::ResultData;

  std::shared_ptr<detail::ResultData> result_;
};

/// What a session hook sees. `Timing` says what `subject` and `text` are; otherwise they are empty.
/// It stays valid until the handler ends, even past the deadline.
class SessionContext {
 public:
  /// An event outside any session.
  explicit SessionContext(Timing timing, std::string subject = {}, std::string text = {});

  [[nodiscard]] Timing timing() const;
  /// What the hook's matcher is held against.
  [[nodiscard]] const std::string& subject() const;
  [[nodiscard]] const std::string& text() const;
  /// Whether a `stop` hook has sent the model back to work in this run already.
  [[nodiscard]] bool stop_hook_active() const;

  [[nodiscard]] std::string_view session_id() const;
  /// How many replies the session has had.
  [[nodiscard]] int step() const;

 private:
  friend struct detail::SessionContextData;
  explicit SessionContext(std::shared_ptr<const detail::SessionContextData> data)
      : data_{std::move(data)} {}

  std::shared_ptr<const detail::SessionContextData> data_;
};

}  // namespace tenter
