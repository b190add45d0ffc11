#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "http/url.hpp"

namespace tenter {

/// One HTTP request to a proxy. It knows where its body ends, so that no second request, to a host
/// that nobody has decided on, can ride along. Its functions throw `std::invalid_argument`.
class ProxyRequest {
 public:
  explicit ProxyRequest(std::string_view head);
  ProxyRequest(const ProxyRequest&) = delete;
  ProxyRequest& operator=(const ProxyRequest&) = delete;
  ~ProxyRequest();

  [[nodiscard]] bool is_connect() const;
  [[nodiscard]] const Url& url() const { return url_; }
  /// As it goes on to the server, or to `next_proxy` if that is not null.
  [[nodiscard]] std::string head_for(const Url* next_proxy) const;

  /// How many of these bytes belong to the body, as far as can be told yet.
  std::size_t take_body(std::string_view bytes);
  [[nodiscard]] bool is_complete() const;

 private:
  struct Parser;

  std::unique_ptr<Parser> parser_;
  Url url_;
};

}  // namespace tenter
