#pragma once

#include "server/anthropic/protocol.hpp"

// The events that a client sends, and the requests to the host that they stand for.

namespace tenter::app::anthropic {

struct Input {
  enum class Kind { message, interrupt, confirmation, result };

  Kind kind = Kind::message;
  /// The message, the reason for a denial, or the result.
  std::string text;
  /// The event that it answers.
  std::string use_id;
  /// It denies the call, or the result is an error.
  bool is_negative = false;
  Images images;
};

/// Throws 400 for what is not supported, and 403 for what the key's roles do not allow.
Task<std::vector<Input>> inputs_of(const Call& call, const Field& events);

/// Hands them to the host in order, and gives each as an event. An answer that has been given
/// before is accepted again, as the SDKs repeat requests. `session` is its document's body.
Task<json::array> deliver(const Call& call, const json::object& session, std::vector<Input> inputs,
                          std::string key);

}  // namespace tenter::app::anthropic
