#pragma once

#include <optional>
#include <string_view>

#include <tenter/llm/model.hpp>

#include "http/response.hpp"

namespace tenter {

/// What a response's headers say about trying again.
struct RetryAdvice {
  std::optional<bool> should_retry;
  std::optional<Duration> retry_after;

  static RetryAdvice from(const ResponseHead& head);
};

/// Classifies a refused request. `key_variable` is named in the remedy for a refused key.
ModelError error_from_response(unsigned status, std::string_view body, const RetryAdvice& advice,
                               std::string_view key_variable);

/// Classifies an error that arrived inside a stream, after status 200.
ModelError error_from_event(const json::object& event);

}  // namespace tenter
