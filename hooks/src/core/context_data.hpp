#pragma once

#include <tenter/hooks/context.hpp>

#include "core/session_link.hpp"

namespace tenter::detail {

struct SessionContextData {
  Timing timing;
  std::string subject;
  std::string text;
  bool stop_hook_active = false;
  int step = 0;
  /// Null outside a session.
  std::shared_ptr<SessionLink> session;
  /// Of a `notification`: the call that waits, redacted, and the id of its approval.
  std::optional<Invocation> call;
  std::string approval_id;
  /// Of a `user_prompt_submit`.
  Images images;

  static const SessionContextData& of(const SessionContext& context) { return *context.data_; }
  static SessionContext context_of(SessionContextData data) {
    return SessionContext{std::make_shared<const SessionContextData>(std::move(data))};
  }
};

struct ApplyData {
  std::vector<Change> changes;
  std::string approved_question;
  std::int64_t started = 0;
  /// Empty outside a session.
  std::function<Original(const Change&)> original;

  static const ApplyData& of(const ApplyContext& context) { return *context.data_; }
  static ApplyContext context_of(Invocation call, ApplyData data) {
    return context_of(std::move(call), std::make_shared<const ApplyData>(std::move(data)));
  }
  static ApplyContext context_of(Invocation call, std::shared_ptr<const ApplyData> data) {
    ApplyContext context{std::move(call), {}};
    context.data_ = std::move(data);
    return context;
  }
};

struct ResultData : CallResult {
  /// How much of `text` is the output. The rest is the context that hooks have added to it.
  std::size_t output_size = 0;

  static const ResultData& of(const AfterToolContext& context) { return *context.result_; }
};

}  // namespace tenter::detail

namespace tenter {

inline const std::shared_ptr<SessionLink>& session_of(const SessionContext& context) {
  return detail::SessionContextData::of(context).session;
}

}  // namespace tenter
