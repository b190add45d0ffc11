#include "stream/reply_decoder.hpp"

#include <tenter/io/text.hpp>

#include "log/log.hpp"
#include "providers/stop_reasons.hpp"
#include "stream/decoding.hpp"

namespace tenter {

void ReplyDecoder::read_stop_reason(std::string_view reason) {
  if (reason.empty()) return;
  switch (kind_of_stop(reason)) {
    case StopKind::whole:
      break;
    case StopKind::unknown:
      unknown_stop_ = preview(reason);
      break;
    case StopKind::length:
      reply_.stop = StopReason::length;
      break;
    case StopKind::filtered:
      reply_.stop = StopReason::filtered;
      break;
    case StopKind::paused:
      reply_.stop = StopReason::paused;
      break;
    case StopKind::broken:
      throw ModelError{ModelError::Kind::transient,
                       fmt::format("the model's server broke off its reply ({})", preview(reason))};
    case StopKind::overflow:
      throw ModelError{
          ModelError::Kind::context_overflow,
          "the model's context filled up during its reply; split the task or use a larger context"};
  }
}

Reply ReplyDecoder::take_reply() {
  if (reply_.stop == StopReason::end && !unknown_stop_.empty()) {
    if (reply_.message.calls.empty()) throw_unknown_stop(unknown_stop_);
    log_warning("the model's server ended a reply with calls for the unknown reason \"{}\"",
                printable_line(unknown_stop_));
  }
  if (reply_.stop == StopReason::end && !reply_.message.calls.empty())
    reply_.stop = StopReason::tool_calls;
  return std::move(reply_);
}

}  // namespace tenter
