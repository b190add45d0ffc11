#pragma once

#include <optional>
#include <string>
#include <utility>

#include <tenter/io/json.hpp>

namespace tenter {

/// A `before_tool` hook's answer.
class Verdict {
 public:
  enum class Action { proceed, allow, ask, skip };

  Verdict() = default;

  /// No objection.
  static Verdict proceed() { return {}; }
  /// Neither the later hooks nor the tool run, and the model gets `result`.
  static Verdict skip(std::string result) { return {Action::skip, std::move(result)}; }
  /// A person must approve the call, whatever the mode and the other hooks allow.
  static Verdict ask(std::string reason) { return {Action::ask, std::move(reason)}; }
  /// The call needs no approval, unless a later hook asks for one or rewrites the arguments.
  static Verdict allow() { return {Action::allow, {}}; }
  /// Replaces all of the arguments.
  static Verdict rewrite(json::object args) { return proceed().with_args(std::move(args)); }

  /// Adds a rewrite to `ask` or `allow`.
  [[nodiscard]] Verdict with_args(json::object args) && {
    args_.emplace(std::move(args), json::storage_ptr{});
    return std::move(*this);
  }

  [[nodiscard]] Action action() const { return action_; }
  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const std::optional<json::object>& args() const { return args_; }

 private:
  Verdict(Action action, std::string text) : action_{action}, text_{std::move(text)} {}

  Action action_ = Action::proceed;
  std::string text_;
  std::optional<json::object> args_;
};

/// An `after_tool` hook's answer.
class Amendment {
 public:
  enum class Action { keep, append, replace };

  Amendment() = default;

  static Amendment keep() { return {}; }
  /// Adds `note` to the result, on a line of its own.
  static Amendment append(std::string note) { return {Action::append, std::move(note)}; }
  static Amendment replace(std::string result) { return {Action::replace, std::move(result)}; }

  [[nodiscard]] Action action() const { return action_; }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  Amendment(Action action, std::string text) : action_{action}, text_{std::move(text)} {}

  Action action_ = Action::keep;
  std::string text_;
};

}  // namespace tenter
