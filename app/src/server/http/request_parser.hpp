#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "server/http/message.hpp"

namespace tenter::app {

/// Parses one request, with no socket. This is where Beast is compiled.
class RequestParser {
 public:
  RequestParser();
  ~RequestParser();

  /// Takes what it can off the front of `bytes`, and stops after the head. Throws `HttpError`.
  void feed(std::string& bytes);

  [[nodiscard]] bool has_head() const;
  [[nodiscard]] bool is_done() const;
  [[nodiscard]] bool keeps_alive() const;
  [[nodiscard]] Request head() const;
  /// The announced length, or else as much as has come.
  [[nodiscard]] std::uint64_t known_body_bytes() const;
  /// How much `take_body` would give.
  [[nodiscard]] std::size_t untaken_bytes() const;
  /// What has come of the body since the last time.
  [[nodiscard]] std::string take_body();

 private:
  struct Beast;
  std::unique_ptr<Beast> beast_;
  std::uint64_t taken_bytes_ = 0;
};

}  // namespace tenter::app
