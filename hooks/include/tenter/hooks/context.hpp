#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <tenter/io/task.hpp>
#include <tenter/tools/invocation.hpp>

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

std::string_view to_string(Outcome outcome);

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
};

/// What a `before_tool` hook sees: the call, as earlier hooks left it. It stays valid until the
/// handler ends, even past the deadline.
class BeforeToolContext : public Invocation {
 public:
  explicit BeforeToolContext(Invocation call) : Invocation{std::move(call)} {}
};

/// What an `after_tool` hook sees: the call as it ran, and its result as earlier hooks left it.
/// It stays valid until the handler ends, even past the deadline.
class AfterToolContext : public Invocation {
 public:
  AfterToolContext(Invocation call, CallResult result);

  [[nodiscard]] const std::string& result() const { return result_->text; }
  [[nodiscard]] Outcome outcome() const { return result_->outcome; }
  [[nodiscard]] const std::string& decided_by() const { return result_->decided_by; }
  [[nodiscard]] Duration duration() const { return result_->duration; }

 private:
  friend class AfterChain;

  std::shared_ptr<CallResult> result_;
};

}  // namespace tenter
