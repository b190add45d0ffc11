#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "server/http/message.hpp"

namespace tenter::app {

/// Parses one request, with no socket. This is where Beast is compiled.
class RequestParser {
 public:
  explicit RequestParser(std::size_t max_body_bytes);
  ~RequestParser();

  /// Takes what it can off the front of `bytes`, and stops after the head. Throws `HttpError`.
  void feed(std::string& bytes);

  [[nodiscard]] bool has_head() const;
  [[nodiscard]] bool is_done() const;
  [[nodiscard]] bool keeps_alive() const;
  [[nodiscard]] Request head() const;
  [[nodiscard]] std::string take_body();

 private:
  struct Beast;
  std::unique_ptr<Beast> beast_;
  std::size_t max_body_bytes_;
};

}  // namespace tenter::app
