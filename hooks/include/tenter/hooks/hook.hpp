#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <tenter/hooks/context.hpp>
#include <tenter/hooks/verdict.hpp>
#include <tenter/io/task.hpp>

namespace tenter {

/// What an exception or a missed deadline does, besides being logged. The agent always goes on.
enum class OnFailure {
  /// The chain continues without the hook.
  proceed,
  /// That one call is skipped, that one result withheld, or that one prompt discarded.
  block,
};

struct HookOptions {
  /// The tools that the hook is for. Empty or `*`: all. Names joined by `|` or `,`: exactly those.
  /// Anything else: an unanchored RE2 expression. `Write` stands for `write_file`, and so on.
  /// A session hook's is held against `SessionContext::subject`, where there is one.
  std::string matcher;
  /// After this the hook is cancelled, and the chain moves on without waiting for it.
  Duration timeout = std::chrono::seconds{30};
  OnFailure on_failure = OnFailure::proceed;
  /// `before_tool`: if a later hook rewrites the arguments, consult this one again.
  bool guard = false;
  /// `after_tool`: also run for calls that were skipped, denied, invalid, cancelled or interrupted.
  bool every_call = false;
  /// A permission rule, such as `Bash(git push *)`. If given, the hook runs only for calls that
  /// match it or may, and a session hook never does.
  std::string condition;
};

/// A coroutine or a plain function that takes `const Context&` and gives an `Answer`, or nothing
/// if it only watches. All sessions share it, and it can outlast its call, so let it capture by
/// value.
template <class Context, class Answer>
class HookHandler {
 public:
  template <std::invocable<const Context&> Function>
  HookHandler(Function function) {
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
    } else {
      static_assert(std::same_as<Result, Answer>,
                    "a before_tool hook gives a Verdict, an after_tool hook an Amendment and a "
                    "session hook Guidance, or nothing; a coroutine wraps that in a Task");
      plain_ = std::move(function);
    }
  }

 private:
  friend class HookRunner;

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

 private:
  friend struct detail::HookDefinition;
  explicit Hook(std::shared_ptr<const detail::HookDefinition> definition)
      : definition_{std::move(definition)} {}

  std::shared_ptr<const detail::HookDefinition> definition_;
};

/// These throw `std::invalid_argument` for an empty name, a bad matcher or condition, or a timeout
/// of zero.
Hook before_tool(std::string name, HookHandler<BeforeToolContext, Verdict> handler,
                 HookOptions options = {});
Hook after_tool(std::string name, HookHandler<AfterToolContext, Amendment> handler,
                HookOptions options = {});

/// An `after_tool` hook that runs only for calls that started, and then failed or were cancelled.
Hook after_tool_failure(std::string name, HookHandler<AfterToolContext, Amendment> handler,
                        HookOptions options = {});
/// Answers in a person's place: `allow` approves the call, and `skip` denies it.
Hook permission_request(std::string name, HookHandler<BeforeToolContext, Verdict> handler,
                        HookOptions options = {});
/// For any other timing.
Hook session_hook(Timing timing, std::string name, HookHandler<SessionContext, Guidance> handler,
                  HookOptions options = {});

}  // namespace tenter
