#pragma once

#include <tenter/io/http.hpp>

#include "http/response.hpp"

namespace tenter {

/// Collects a response, to just past `max_bytes` so that the caller can tell.
class WholeResponse final : public ResponseReader, public HttpResponse {
 public:
  explicit WholeResponse(std::size_t max_bytes) : max_bytes_{max_bytes} {}

  void on_head(const ResponseHead& head) override { status = head.status(); }
  void on_body(std::string_view bytes) override { body += bytes; }
  [[nodiscard]] bool satisfied() const override { return body.size() > max_bytes_; }

 private:
  std::size_t max_bytes_;
};

}  // namespace tenter
