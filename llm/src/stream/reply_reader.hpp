#pragma once

#include <string>
#include <string_view>

#include "http/endpoint.hpp"
#include "stream/reply_decoder.hpp"

namespace tenter {

struct ApiKey {
  std::string value;
  /// Where users usually put it, for the remedy when it is refused.
  std::string_view variable;
};

/// Posts `request` and has `decoder` read the answer. Every failure becomes a `ModelError` that
/// carries the partial reply and never quotes the key.
Task<Reply> stream_reply(HttpEndpoint& endpoint, const HttpRequest& request, ReplyDecoder& decoder,
                         const ApiKey& key);

}  // namespace tenter
