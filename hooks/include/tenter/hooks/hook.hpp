#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/hooks/context.hpp>
#include <tenter/hooks/verdict.hpp>
#include <tenter/io/task.hpp>

namespace tenter {

/// What an exception or a missed deadline does, besides being logged. The agent always goes on.
enum class OnFailure {
  /// The chain continues without the hook.
  proceed,
  /// That one call is skipped, its changes rejected, its connection refused or its result withheld;
  /// or that one prompt, compaction or request to the model is stopped.
  block,
  /// A person must approve the call. Only for `before_tool`, `permission_request`,
  /// `before_apply` and `before_connect`.
  ask,
};

/// A `Duration` that can be made from any other, `0.5s` included.
struct Timeout : Duration {
  template <class Rep, class Period>
  constexpr Timeout(std::chrono::duration<Rep, Period> time)
      : Duration{std::chrono::duration<double>{time} <
                         std::chrono::duration<double>{Duration::max()}
                     ? std::chrono::duration_cast<Duration>(time)
                     : Duration::max()} {}
};

struct HookOptions {
  /// The tools that the hook is for. Empty or `*`: all. Names joined by `|` or `,`: exactly those.
  /// Anything else: an unanchored RE2 expression. `Write` stands for `write_file`, and so on.
  /// A session hook's is held against `SessionContext::subject`, where there is one.
  std::string matcher;
  /// After this the hook is cancelled, and the chain moves on without waiting for it.
  Timeout timeout = std::chrono::seconds{30};
  OnFailure on_failure = OnFailure::proceed;
  /// `before_tool`: if a later hook rewrites the arguments, consult this one again.
  bool guard = false;
  /// `after_tool`: also run for calls that were skipped, denied, invalid, cancelled or interrupted.
  bool every_call = false;
  /// A permission rule, such as `Bash(git push *)`. If given, the hook runs only for calls that
  /// match it or may, and a session hook never does.
  std::string condition;
  /// `HookManager::drain` runs this each time, as if the hook had spawned it. It is the place to
  /// send what the hook has collected.
  std::function<Task<>()> on_drain;
  /// Takes secrets out of what all hooks of its manager report, and out of arguments as events,
  /// logs and the audit show them. Any thread may call it. Results are the handler's to redact.
  std::function<std::string(std::string_view)> redactor;
  /// `after_tool`: does to the output of a command that still runs what the handler will do to its
  /// result. If a hook that blocks on failure has none, such output is not shown.
  std::function<Task<std::string>(Invocation, std::string)> output_redactor;
  /// The hook runs beside the chain, on a copy of what it would see at its place. Its answer is
  /// recorded, and has no effect. Nothing waits for it but `HookManager::drain`.
  bool shadow = false;
};

/// A coroutine or a plain function that takes `const Context&` and gives an `Answer`, or nothing
/// if it only watches. All sessions share it, and it can outlast its call, so let it capture by
/// value.
template <class Context, class Answer>
class HookHandler {
 public:
  template <class Function>
  HookHandler(Function function) {
    if constexpr (!std::invocable<Function&, const Context&>) {
      static_assert(std::invocable<Function&, const Context&>,
                    "a before_tool or permission_request hook takes a const BeforeToolContext&, a "
                    "before_apply hook a const ApplyContext&, a before_connect hook a const "
                    "ConnectContext&, an "
                    "after_tool hook a const AfterToolContext& and a session hook a const "
                    "SessionContext&");
    } else if constexpr (std::copy_constructible<Function>) {
      keep(std::move(function));
    } else {
      keep([shared = std::make_shared<Function>(std::move(function))](const Context& context) {
        return (*shared)(context);
      });
    }
  }

 private:
  friend class HookRunner;

  template <class Function>
  void keep(Function function) {
    using Result = std::invoke_result_t<Function&, const Context&>;
    if constexpr (std::same_as<Result, Task<Answer>>) {
      answering_ = std::move(function);
    } else if constexpr (std::same_as<Result, Task<>>) {
      watching_ = std::move(function);
    } else if constexpr (std::is_void_v<Result>) {
      plain_ = [watch = std::move(function)](const Context& context) mutable {
        watch(context);
        return Answer{};
      };
    } else if constexpr (std::same_as<Result, Answer>) {
      plain_ = std::move(function);
    } else {
      static_assert(std::same_as<Result, Answer>,
                    "a before_tool, before_apply or before_connect hook gives a Verdict, an "
                    "after_tool hook an "
                    "Amendment and a "
                    "session hook Guidance, or nothing; a coroutine wraps that in a Task");
    }
  }

  std::function<Answer(const Context&)> plain_;
  std::function<Task<Answer>(const Context&)> answering_;
  std::function<Task<>(const Context&)> watching_;
};

namespace detail {
struct HookDefinition;
}  // namespace detail

/// A name, a timing and a handler, ready for `HookManager::register_hook`. Copies share the
/// handler.
class Hook {
 public:
  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] Timing timing() const;
  [[nodiscard]] const HookOptions& options() const;

  /// One hook that registers this and then `other`, for a guard that works at two timings.
  [[nodiscard]] Hook with(const Hook& other) const;
  /// The single hooks that it registers.
  [[nodiscard]] std::vector<Hook> parts() const;
  /// The same, with `HookOptions::shadow` set on each of its parts.
  [[nodiscard]] Hook as_shadow() const;

 private:
  friend struct detail::HookDefinition;
  explicit Hook(std::shared_ptr<const detail::HookDefinition> definition)
      : definition_{std::move(definition)} {}

  std::shared_ptr<const detail::HookDefinition> definition_;
  std::vector<std::shared_ptr<const detail::HookDefinition>> others_;
};

/// These throw `std::invalid_argument` for an empty name, a bad matcher or condition, a timeout of
/// zero, or `OnFailure::ask` where there is no call to ask about.
Hook before_tool(std::string name, HookHandler<BeforeToolContext, Verdict> handler,
                 HookOptions options = {});
/// Runs for a call that has changed something in the workspace, before that is applied.
Hook before_apply(std::string name, HookHandler<ApplyContext, Verdict> handler,
                  HookOptions options = {});
/// Runs once for each host and port that a call's sandboxed command connects to.
Hook before_connect(std::string name, HookHandler<ConnectContext, Verdict> handler,
                    HookOptions options = {});
Hook after_tool(std::string name, HookHandler<AfterToolContext, Amendment> handler,
                HookOptions options = {});

/// An `after_tool` hook that runs only for calls that started, and then failed, were cancelled, or
/// had all of their changes rejected.
Hook after_tool_failure(std::string name, HookHandler<AfterToolContext, Amendment> handler,
                        HookOptions options = {});
/// Answers in a person's place: `allow` approves the call, and `skip` denies it.
Hook permission_request(std::string name, HookHandler<BeforeToolContext, Verdict> handler,
                        HookOptions options = {});
/// For any other timing.
Hook session_hook(Timing timing, std::string name, HookHandler<SessionContext, Guidance> handler,
                  HookOptions options = {});

}  // namespace tenter
