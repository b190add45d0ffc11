#include <tenter/testing/test_session.hpp>

#include "core/context_data.hpp"
#include "core/invocation_data.hpp"
#include "core/standalone_session.hpp"

namespace tenter::testing {

TestSession::TestSession(TestSessionOptions options)
    : link_{std::make_shared<StandaloneSession>(std::move(options.id))} {
  link_->tenant = std::move(options.tenant);
  link_->metadata = std::move(options.metadata);
  link_->workspace = std::move(options.workspace);
}

Invocation TestSession::call(std::string tool, json::object args, TestCallOptions options) {
  if (options.call_id.empty()) options.call_id = "call_" + std::to_string(++calls_);
  return Invocation{std::make_shared<detail::InvocationData>(detail::InvocationData{
      std::move(tool), std::move(args), {link_, std::move(options.call_id), options.step}})};
}

SessionContext TestSession::event(Timing timing, std::string subject, std::string text) const {
  return detail::SessionContextData::context_of(
      {.timing = timing, .subject = std::move(subject), .text = std::move(text), .session = link_});
}

}  // namespace tenter::testing
