#pragma once

#include "server/anthropic/translator.hpp"
#include "server/services/call.hpp"

namespace tenter::app::anthropic {

/// One reader's place in a session's events, from the first. It keeps none of them.
class History {
 public:
  /// `session` is the body of the session's document.
  static Task<History> open(const Call& call, const json::object& session, bool previews = false);

  /// Gives the next events, for which it waits up to `patience`. None: there are no more for now.
  [[nodiscard]] Task<Events> next(Duration patience = {});

  [[nodiscard]] const Translator& translator() const { return translator_; }
  [[nodiscard]] EventStream& source() { return source_; }

 private:
  History(EventStream source, Translator translator)
      : source_{std::move(source)}, translator_{std::move(translator)} {}

  EventStream source_;
  Translator translator_;
};

/// Those that are queued or running, the oldest first.
Task<std::vector<HostedMessage>> unfinished_messages(const Call& call);

}  // namespace tenter::app::anthropic
