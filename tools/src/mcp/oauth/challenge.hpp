#pragma once

#include <string>
#include <string_view>

namespace tenter::oauth {

/// What a server that refuses a request says of the token that it wants (RFC 6750 and 9728).
struct Challenge {
  /// It takes bearer tokens at all.
  bool is_bearer = false;
  std::string error;
  std::string scope;
  std::string resource_metadata;
};

/// Reads the `Bearer` part of a `WWW-Authenticate` header.
Challenge parse_challenge(std::string_view header);

}  // namespace tenter::oauth
