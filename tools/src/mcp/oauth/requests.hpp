#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenter/io/http.hpp>

// How Tenter talks to an authorization server.
namespace tenter::oauth {

inline constexpr Duration request_timeout = std::chrono::seconds{20};

using Parameters = std::vector<std::pair<std::string_view, std::string>>;

/// As a query or a form has them. Those that are empty are left out.
std::string encoded(const Parameters& parameters);

struct Reply {
  unsigned status = 0;
  /// Empty unless it was a JSON object.
  json::object body;

  /// Some servers give an error with the status 200.
  [[nodiscard]] bool ok() const;
  /// The status and OAuth's error, without `secrets`. Nothing else of the body is ever shown.
  [[nodiscard]] std::string problem(std::vector<std::string> secrets = {}) const;
};

/// Follows redirects within the URL's origin. A body that is too long for metadata counts as none.
/// Throws `HttpError`.
Task<Reply> get(std::string url);
/// Follows no redirect. Throws `HttpError`.
Task<Reply> post(std::string url, std::string body, HttpHeaders headers);

/// Those of the list `key` that are strings.
std::vector<std::string> strings_in(const json::object& document, std::string_view key);

}  // namespace tenter::oauth
