#pragma once

#include <tenter/io/task.hpp>

#include "network/host_router.hpp"

namespace tenter {

struct FetchLimits {
  /// Of a body as it is sent, as it unpacks, and as text.
  std::size_t max_bytes = std::size_t{8} << 20U;
  int max_redirects = 10;
  /// For all requests together, without the time that hooks and people take to decide.
  Duration timeout = std::chrono::seconds{30};
  /// To parse a page, and again to write it as Markdown.
  Duration html_timeout = std::chrono::seconds{5};
};

/// The response at the end of a URL's redirects.
struct Download {
  std::string url;
  unsigned status = 0;
  /// These two are in lower case.
  std::string content_type;
  std::string content_encoding;
  /// As it was sent, up to just past the limit. Empty if its type is not one of text.
  std::string body;
  /// One of the tenant's places for pages in memory.
  std::shared_ptr<void> place;
};

/// Gets `url`, and has `router` decide each host on the way. Throws `std::runtime_error` or
/// `std::invalid_argument`, with words for the model. A cancellation closes the connection.
Task<Download> download(std::string url, HostRouter& router, FetchLimits limits);

}  // namespace tenter
