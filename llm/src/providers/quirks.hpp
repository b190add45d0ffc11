#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "retry/api_error.hpp"

namespace tenter {

/// Of one request.
struct ImageLoad {
  std::size_t count = 0;
  /// In base64.
  std::size_t bytes = 0;

  friend bool operator==(const ImageLoad&, const ImageLoad&) = default;
};

/// What one server and model want of a request, beyond their API. The codecs obey these and know
/// no provider; the table in `quirks.cpp` says who has which.
struct Quirks {
  bool needs_responses = false;
  bool needs_max_completion_tokens = false;
  bool takes_cache_key = false;
  bool takes_cache_control = false;
  bool refuses_encrypted_reasoning = false;
  bool needs_reply_after_results = false;
  bool needs_reasoning_content = false;
  bool needs_thought_signatures = false;
  bool needs_short_call_ids = false;
  bool needs_plain_property_names = false;
  bool refuses_images = false;

  std::size_t max_tools = SIZE_MAX;
  /// With more images, Anthropic takes only small ones. Gemini takes a request of 20 MB.
  ImageLoad max_images{20, std::size_t{16} << 20U};
  std::optional<std::int64_t> output_cap;
  /// The user did not choose it, so it may give way to the prompt.
  bool output_cap_is_default = false;
};

/// What the names alone tell.
Quirks known_quirks(std::string_view api, std::string_view host, std::string_view model);

/// `quirks` with the one change that may get a request with so many `tools` past `refusal`.
std::optional<Quirks> quirks_after(const ServerError& refusal, std::string_view api, Quirks quirks,
                                   std::size_t tools);

/// The same for a request with these `images`, in a history of so many bytes.
std::optional<Quirks> image_quirks_after(const ServerError& refusal, Quirks quirks,
                                         ImageLoad images, std::size_t history_bytes);

bool mentions_images(const ServerError& refusal);

/// Whether a request that met `refusal` may go through without its images.
bool may_be_about_images(const ServerError& refusal);

/// Whether it objects to opaque reasoning in the history, such as another account's.
bool refuses_earlier_reasoning(const ServerError& refusal);

}  // namespace tenter
