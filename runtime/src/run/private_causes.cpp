#include "run/private_causes.hpp"

#include <tenter/io/text.hpp>

#include "core/session_label.hpp"
#include "log/log.hpp"
#include "session/session_resources.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

std::string_view summary_of(const ModelError& error) {
  if (error.kind == ModelError::Kind::context_overflow)
    return "the conversation is too long for the model";
  if (error.kind == ModelError::Kind::permanent) return "the request to the model failed";
  return error.is_overload ? "the model is overloaded" : "the model is unavailable";
}

std::string cause_or_summary(Session& session, std::string cause, std::string_view summary) {
  if (!session.root().control) return cause;
  log_warning("{}{}: {}", summary, in_hosted_session(session.resources().get()),
              printable_line(cause));
  return std::string{summary} + "; the operator's log has the cause";
}

}  // namespace

std::string shown_cause(Session& session, const ModelError& error) {
  return cause_or_summary(session, to_utf8(error.what()), summary_of(error));
}

std::string shown_cause(Session& session) {
  return cause_or_summary(session, current_exception_text(), "the run failed");
}

}  // namespace tenter
