#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <tenter/hooks/hook.hpp>
#include <tenter/tools/tool.hpp>

namespace tenter {

/// A hook that threw, or missed its deadline.
struct HookFailure {
  std::string hook;
  /// Without secrets.
  std::string error;
  bool timed_out = false;
};

/// What the `before_tool` chain made of a call, or the `before_connect` chain of a connection.
struct Decision {
  /// The strictest answer: skip, then ask, then allow. Anything that stops the call is a skip.
  Verdict::Action action = Verdict::Action::proceed;
  /// For a skip, the result that the model gets; for an ask, the reason.
  std::string text;
  /// The hook that gave `action`.
  std::string decided_by;
  /// How a skip is recorded: `skipped`, `cancelled`, or `error` after an invalid rewrite.
  Outcome outcome = Outcome::skipped;
  /// The call with its final arguments, if a hook changed them.
  std::optional<Invocation> rewritten;
  /// The skip is a `Verdict::substitute`.
  bool substituted = false;
  /// What the hooks gave `with_context`.
  std::string context;
  /// The skip may not hold for the next try, so it is not counted towards `Limits::max_repeats`.
  bool temporary = false;
  /// In order, whatever their `OnFailure` made of them.
  std::vector<HookFailure> failures;

  [[nodiscard]] bool skipped() const { return action == Verdict::Action::skip; }
};

/// Changes that are not to be applied.
struct Rejection {
  /// The hook.
  std::string by;
  std::string reason;
  std::vector<std::string> paths;
};

/// What the `before_apply` chain made of a call's changes.
struct ApplyDecision {
  /// The strictest answer: `skip` rejects them all, and `ask` is about those that are left.
  Verdict::Action action = Verdict::Action::proceed;
  /// The reason for `action`, and the hook that gave it.
  std::string text;
  std::string decided_by;
  std::vector<Rejection> rejections;
  /// What the hooks gave `with_context`.
  std::string context;
  std::vector<HookFailure> failures;
};

/// What the hooks of a session timing said.
struct SessionDecision {
  /// The first hook that blocked, if any did; and the reasons of all that did.
  std::string blocked_by;
  std::string reason;
  /// What the hooks gave `with_context`.
  std::string context;
  std::vector<HookFailure> failures;
};

/// One call of one hook. The views last only while the observer runs.
struct HookReport {
  std::string_view name;
  Timing timing;
  /// The name of the answer's factory, such as `skip` or `append`; or `halt`, `failed` or
  /// `cancelled`.
  std::string_view verdict;
  Duration duration;
  /// Not empty if, and only if, the hook threw or missed its deadline.
  std::string_view error;
  /// What it gave `with_notice` and `and_halt`.
  std::string_view notice;
  std::optional<std::string_view> halt;
  /// The `error` is Tenter's own word on a missed deadline, and holds nothing of the hook's.
  bool timed_out = false;
  /// The hook goes on in the background, and a second report will have its time and its outcome.
  bool detached = false;
  /// In that second report: the call that the hook was for, if any.
  const Invocation* call = nullptr;
  /// Why it stopped something or asked, without secrets.
  std::string_view reason;
  /// The `verdict` had no effect. It is `dropped` if the hook was too far behind to be called.
  bool shadow = false;
};

/// Runs on the loop after each call of a hook, and must not throw.
using HookObserver = std::function<void(const HookReport&)>;

/// One hook's record so far. Times run from its start to its answer, less the time that it
/// waited in Tenter's own queues.
struct HookStats {
  /// With a number, as in `audit (2)`, if an earlier hook of this timing has the same name.
  std::string name;
  Timing timing = Timing::before_tool;
  std::uint64_t calls = 0;
  std::uint64_t skips = 0;
  /// Exceptions and missed deadlines; `timeouts` counts the latter alone.
  std::uint64_t failures = 0;
  std::uint64_t timeouts = 0;
  /// How often it blocked the thread.
  std::uint64_t stalls = 0;
  /// Calls that the chain left behind and that are still running.
  std::size_t stragglers = 0;
  Duration total{};
  Duration max{};
  /// From a histogram: at most 1/8 above the true value.
  Duration p50{};
  Duration p99{};
  /// No chain waits for it. Its times and failures are those of its work in the background.
  bool async = false;
  /// It decides nothing, and `skips` counts what it would have stopped.
  bool shadow = false;
  /// The calls that a shadow hook missed, because it was too far behind.
  std::uint64_t dropped = 0;
};

struct HookManagerOptions {
  /// A hook that keeps the thread this long without suspending is named in a warning.
  Duration stall_threshold = std::chrono::milliseconds{50};
  /// The deadline of each `before_apply` and `after_tool` hook once its session is cancelled.
  Duration cancelled_timeout = std::chrono::milliseconds{500};
  /// A call of a hook that has this many stragglers waits for one of them to end, and fails if none
  /// does within the hook's timeout.
  std::size_t max_stragglers = 1024;
  /// The user is told, once in a run, of a hook that has kept a call waiting this long.
  Duration slow_threshold = std::chrono::seconds{5};
  /// How many tasks one hook may have spawned that have not ended.
  std::size_t max_background_tasks = 1024;
  /// How many calls of one shadow hook may be unfinished. Further ones are dropped.
  std::size_t max_shadow_backlog = 1024;
};

namespace detail {
struct HookRegistry;
}  // namespace detail

/// Runs hooks one after another, in the order of registration, for any number of sessions on one
/// thread. A hook's failure is logged, and never thrown.
///
/// A copy keeps the hooks as they are now and shares their statistics. Chains in flight do the
/// same, so they neither see a later `register_hook` nor need the manager to stay alive.
class HookManager {
 public:
  explicit HookManager(HookManagerOptions options = {});
  HookManager(const HookManager&) = default;
  HookManager& operator=(const HookManager&) = default;
  ~HookManager() = default;

  /// Adds it to the end of the chain of its timing.
  void register_hook(const Hook& hook);

  /// A cancellation ends the chain at once, with a skip whose outcome is `cancelled`.
  [[nodiscard]] Task<Decision> execute_before_tool(Invocation call,
                                                   HookObserver observer = {}) const;
  [[nodiscard]] Task<Decision> execute_before_tool(std::string tool, json::object args) const;

  /// Like `execute_before_tool`, for a call that a person has approved. Rewrites are ignored.
  [[nodiscard]] Task<Decision> execute_before_approved_tool(Invocation call,
                                                            HookObserver observer = {}) const;

  /// Like `execute_before_tool`. If a hook rewrites the arguments, the `before_tool` guards see
  /// them.
  [[nodiscard]] Task<Decision> execute_permission_request(Invocation call,
                                                          HookObserver observer = {}) const;

  /// A cancellation shortens the hooks' deadlines. If one then misses its own, that is a `skip`.
  [[nodiscard]] Task<ApplyDecision> execute_before_apply(ApplyContext context,
                                                         HookObserver observer = {}) const;

  /// A cancellation ends the chain at once, with a skip.
  [[nodiscard]] Task<Decision> execute_before_connect(ConnectContext context,
                                                      HookObserver observer = {}) const;

  /// Gives the result's text as the hooks left it. A cancellation only shortens their deadlines.
  /// `images`, if given, is set to those of the result's that the model may still see.
  [[nodiscard]] Task<std::string> execute_after_tool(Invocation call, CallResult result,
                                                     HookObserver observer = {},
                                                     Images* images = nullptr) const;
  [[nodiscard]] Task<std::string> execute_after_tool(std::string tool, json::object args,
                                                     ToolResult result) const;

  /// Runs the session hooks of `context`'s timing. A cancellation ends the chain at once.
  [[nodiscard]] Task<SessionDecision> execute(SessionContext context,
                                              HookObserver observer = {}) const;

  /// Like `execute`, but returns when the chain first suspends, and gives the decision to `on_end`.
  /// The rest is background work, which `drain` waits for.
  void start(const asio::any_io_executor& executor, SessionContext context, HookObserver observer,
             std::function<void(const SessionDecision&)> on_end) const;

  /// Whatever their matchers.
  [[nodiscard]] bool has_hooks(Timing timing) const;
  /// The same, leaving out shadow hooks.
  [[nodiscard]] bool has_deciding_hooks(Timing timing) const;

  /// Warns, once for each hook, of a matcher whose names are neither in `tools` nor known from
  /// elsewhere. It is cheap to call again.
  void warn_of_unmatched(const ToolSet& tools) const;

  /// Whether a hook has a `redactor`, as `redact_secrets_hook` does.
  [[nodiscard]] bool redacts() const;
  /// A text or a call's arguments, without the secrets that those know. Any thread may call
  /// these.
  [[nodiscard]] std::string redacted(std::string_view text) const;
  [[nodiscard]] json::object redacted_args(const json::object& args) const;
  /// What a command has printed so far, after each `output_redactor`. Nothing if a hook must see
  /// the whole result first.
  [[nodiscard]] Task<std::optional<std::string>> redacted_output(Invocation call,
                                                                 std::string output) const;

  /// In the order of registration.
  [[nodiscard]] std::vector<HookStats> stats() const;

  /// Call it at shutdown. Runs each hook's `on_drain`, and waits for those, for what hooks have
  /// spawned, and for stragglers: hooks that were cancelled but have not yet ended. If some are
  /// still running after `patience`, it cancels them and returns false. It also waits for shadow
  /// hooks and their records, which in a session that is running means until that run ends.
  [[nodiscard]] Task<bool> drain(Duration patience = Duration::max()) const;
  /// Before `drain`, to give shadow hooks less time than the others. Cancels their calls that have
  /// not ended after `patience`, which are recorded as `cut_off`.
  [[nodiscard]] Task<> cut_off_shadows(Duration patience) const;

 private:
  void register_part(const Hook& hook);

  std::shared_ptr<const detail::HookRegistry> registry_;
};

}  // namespace tenter
