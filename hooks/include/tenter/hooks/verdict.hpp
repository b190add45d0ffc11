#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tenter/io/json.hpp>

namespace tenter {

namespace detail {

struct Remarks {
  std::string context;
  std::string notice;
  std::optional<std::string> halt;
};

/// What a hook of any timing can add to its answer.
template <class Answer>
class Remarkable {
 public:
  /// Text for the model: with the call's result, or else at its next step.
  [[nodiscard]] Answer with_context(std::string text) && {
    return with(&Remarks::context, std::move(text));
  }
  [[nodiscard]] Answer with_context(std::string text) const& {
    return copy().with_context(std::move(text));
  }
  /// Text for the user, sent as a `hook_message` event.
  [[nodiscard]] Answer with_notice(std::string text) && {
    return with(&Remarks::notice, std::move(text));
  }
  [[nodiscard]] Answer with_notice(std::string text) const& {
    return copy().with_notice(std::move(text));
  }
  /// Ends the run with the status `limit`, and `reason` for the user. No further tool starts.
  [[nodiscard]] Answer and_halt(std::string reason) && {
    return with(&Remarks::halt, std::move(reason));
  }
  [[nodiscard]] Answer and_halt(std::string reason) const& {
    return copy().and_halt(std::move(reason));
  }

 private:
  friend Answer;
  friend const Remarks* remarks_of(const Remarkable& answer) { return answer.remarks_.get(); }

  Remarkable() = default;

  [[nodiscard]] Answer copy() const { return static_cast<const Answer&>(*this); }

  Answer with(auto Remarks::* field, std::string text) {
    auto remarks = std::make_shared<Remarks>(remarks_ ? *remarks_ : Remarks{});
    (*remarks).*field = std::move(text);
    remarks_ = std::move(remarks);
    return static_cast<Answer&&>(*this);
  }

  std::shared_ptr<const Remarks> remarks_;
};

}  // namespace detail

/// The answer of a hook that comes before something in a call. For `before_apply`, `skip` rejects
/// all changes and `allow` is the same as `proceed`. For `before_connect`, they refuse and allow
/// the connection. Both ignore a rewrite.
class Verdict : public detail::Remarkable<Verdict> {
 public:
  enum class Action { proceed, allow, ask, skip };

  Verdict() = default;

  /// No objection.
  static Verdict proceed() { return {}; }
  /// Neither the later hooks nor the tool run, and the model gets `result`, marked as an error.
  static Verdict skip(std::string result) { return {Action::skip, std::move(result)}; }
  /// A skip whose `result` the model gets as a success, such as an answer from a cache.
  static Verdict substitute(std::string result) {
    Verdict verdict = skip(std::move(result));
    verdict.substitutes_ = true;
    return verdict;
  }
  /// A skip that may not hold for the next try, as at a rate limit. It does not count towards
  /// `Limits::max_repeats`.
  static Verdict skip_for_now(std::string result) {
    Verdict verdict = skip(std::move(result));
    verdict.is_temporary_ = true;
    return verdict;
  }
  /// A person must approve the call, whatever the mode and the other hooks allow.
  static Verdict ask(std::string reason) { return {Action::ask, std::move(reason)}; }
  /// The call needs no approval, unless a later hook asks for one or rewrites the arguments.
  static Verdict allow() {
    Verdict verdict;
    verdict.action_ = Action::allow;
    return verdict;
  }
  /// Replaces all of the arguments.
  static Verdict rewrite(json::object args) { return proceed().with_args(std::move(args)); }

  /// For `before_apply`: the changes to these files, or in these folders, are left out, and the
  /// others go on. The model is told `reason`.
  static Verdict reject(std::vector<std::string> paths, std::string reason) {
    return proceed().and_reject(std::move(paths), std::move(reason));
  }
  /// Adds that to `ask`, which is then about the other changes.
  [[nodiscard]] Verdict and_reject(std::vector<std::string> paths, std::string reason) const {
    Verdict verdict = *this;
    verdict.details_ = std::make_shared<const Details>(
        Details{text(), args(), std::move(paths), std::move(reason)});
    return verdict;
  }

  /// Adds a rewrite to `ask` or `allow`.
  [[nodiscard]] Verdict with_args(json::object args) && {
    details_ = std::make_shared<const Details>(
        Details{text(), json::object(std::move(args), json::storage_ptr{})});
    return std::move(*this);
  }
  [[nodiscard]] Verdict with_args(json::object args) const& {
    return Verdict{*this}.with_args(std::move(args));
  }

  [[nodiscard]] Action action() const { return action_; }
  [[nodiscard]] bool substitutes() const { return substitutes_; }
  [[nodiscard]] bool is_temporary() const { return is_temporary_; }
  [[nodiscard]] const std::string& text() const { return details().text; }
  [[nodiscard]] const std::optional<json::object>& args() const { return details().args; }
  [[nodiscard]] const std::vector<std::string>& rejected() const { return details().rejected; }
  [[nodiscard]] const std::string& rejection_reason() const { return details().rejection_reason; }

 private:
  struct Details {
    std::string text;
    std::optional<json::object> args;
    std::vector<std::string> rejected;
    std::string rejection_reason;
  };

  Verdict(Action action, std::string text)
      : action_{action}, details_{std::make_shared<const Details>(Details{std::move(text), {}})} {}

  [[nodiscard]] const Details& details() const {
    static const Details none;
    return details_ ? *details_ : none;
  }

  Action action_ = Action::proceed;
  bool substitutes_ = false;
  bool is_temporary_ = false;
  /// Apart, because most verdicts have none and every `co_return` moves one three times.
  std::shared_ptr<const Details> details_;
};

/// An `after_tool` hook's answer.
class Amendment : public detail::Remarkable<Amendment> {
 public:
  enum class Action { keep, append, replace };

  Amendment() = default;

  /// The result stays as it is.
  static Amendment keep() { return {}; }
  /// Adds `note` to the result, on a line of its own.
  static Amendment append(std::string note) { return {Action::append, std::move(note)}; }
  /// Later hooks, the model and the journal get `result` alone, with no images. The outcome stays.
  static Amendment replace(std::string result) { return {Action::replace, std::move(result)}; }

  [[nodiscard]] Action action() const { return action_; }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  Amendment(Action action, std::string text) : action_{action}, text_{std::move(text)} {}

  Action action_ = Action::keep;
  std::string text_;
};

/// A session hook's answer.
class Guidance : public detail::Remarkable<Guidance> {
 public:
  Guidance() = default;

  static Guidance proceed() { return {}; }
  /// At `user_prompt_submit` this discards the prompt, and the user gets `reason`. At `stop` the
  /// model gets `reason`, and goes on. At `pre_compact` it cancels the compaction. At
  /// `before_model` it ends the run before the request. The other timings have nothing to block,
  /// and log a warning.
  static Guidance block(std::string reason) {
    Guidance guidance;
    guidance.objection_ = std::move(reason);
    return guidance;
  }

  /// The reason, if it blocks.
  [[nodiscard]] const std::optional<std::string>& objection() const { return objection_; }

 private:
  std::optional<std::string> objection_;
};

}  // namespace tenter
