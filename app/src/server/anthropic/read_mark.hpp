#pragma once

#include <chrono>
#include <string>

#include "server/anthropic/translator.hpp"
#include "server/services/call.hpp"
#include "tables/documents.hpp"

namespace tenter::app::anthropic {

/// Programs often send a message and only then open the stream, and a quick model may have answered
/// by then. So a new stream also gives what has followed input that is at most this old.
inline constexpr std::chrono::seconds replay_window{5};

/// The time up to which a client has been told that the session went idle. A new stream repeats
/// nothing from before it, or a program would take the last turn's end for the next one's.
class ReadMark {
 public:
  explicit ReadMark(const Call& call);

  /// As `iso_timestamp` gives it. Empty if there is none.
  [[nodiscard]] Task<std::string> time() const;
  /// Await these before the client gets the events or the session.
  [[nodiscard]] Task<> pass(const Events& events) const;
  [[nodiscard]] Task<> pass(const HostedSession& session) const;

 private:
  /// Does nothing if the mark was last moved for the same `occasion`.
  [[nodiscard]] Task<> move_to(std::string time, std::string occasion) const;

  Documents marks_;
  std::string session_;
};

}  // namespace tenter::app::anthropic
