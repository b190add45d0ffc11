#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <tenter/llm/model.hpp>

#include "http/response.hpp"

namespace tenter {

/// A failure that the server has put into words.
class ServerError : public ModelError {
 public:
  using ModelError::ModelError;

  /// 0 for an error in a stream that names none.
  unsigned status = 0;
  /// Its codes and its message in lower case, for matching; and the field that it is about.
  std::string words;
  std::string parameter;
};

/// What a response's headers say about trying again.
struct RetryAdvice {
  std::optional<bool> should_retry;
  std::optional<Duration> retry_after;

  static RetryAdvice from(const ResponseHead& head);
};

/// Classifies a refused request. `key_variable` is named in the remedy for a refused key.
ServerError error_from_response(unsigned status, std::string_view body, const RetryAdvice& advice,
                                std::string_view key_variable);

/// Classifies an error that arrived inside a stream, after status 200.
ServerError error_from_event(const json::object& event);

}  // namespace tenter
