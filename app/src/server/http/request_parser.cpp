#include "server/http/request_parser.hpp"

#include <utility>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fmt/format.h>

namespace tenter::app {
namespace {

namespace http = boost::beast::http;

/// Also for a line between chunks, which Beast would let grow without end.
constexpr std::uint32_t max_head_bytes = 16'384;

/// As `string_body`, which would reserve the whole of an announced length.
struct PiecewiseBody : http::string_body {
  struct reader : http::string_body::reader {  // NOLINT(readability-identifier-naming): Beast's
    using http::string_body::reader::reader;
    static void init(const boost::optional<std::uint64_t>& /*length*/,
                     boost::system::error_code& error) {
      error = {};
    }
  };
};

}  // namespace

struct RequestParser::Beast : http::request_parser<PiecewiseBody> {};

RequestParser::RequestParser() : beast_{std::make_unique<Beast>()} {
  beast_->header_limit(max_head_bytes);
  beast_->body_limit(UINT64_MAX);
}

RequestParser::~RequestParser() = default;

void RequestParser::feed(std::string& bytes) {
  beast_->eager(has_head());
  if (!beast_->got_some()) bytes.erase(0, bytes.find_first_not_of("\r\n"));
  if (bytes.empty()) return;
  boost::system::error_code error;
  bytes.erase(0, beast_->put(asio::buffer(bytes), error));
  if (error == http::error::need_more && bytes.size() > max_head_bytes)
    error = http::error::header_limit;

  if (!error || error == http::error::need_more) return;
  if (error == http::error::header_limit)
    throw HttpError{431, "the headers are over 16 KiB; send fewer"};
  throw HttpError{400, fmt::format("this is not valid HTTP/1.1 ({})", error.message())};
}

bool RequestParser::has_head() const {
  return beast_->is_header_done();
}

bool RequestParser::is_done() const {
  return beast_->is_done();
}

bool RequestParser::keeps_alive() const {
  return beast_->keep_alive();
}

Request RequestParser::head() const {
  const auto& message = beast_->get();
  Request request{std::string{message.method_string()}, std::string{message.target()}};
  request.is_http_1_0 = message.version() == 10;
  for (const auto& field : message) {
    const auto [entry, is_new] = request.headers.try_emplace(
        boost::to_lower_copy(std::string{field.name_string()}), field.value());
    if (!is_new) entry->second += ", " + std::string{field.value()};
  }
  return request;
}

std::uint64_t RequestParser::known_body_bytes() const {
  return beast_->content_length().value_or(taken_bytes_ + untaken_bytes());
}

std::size_t RequestParser::untaken_bytes() const {
  return beast_->get().body().size();
}

std::string RequestParser::take_body() {
  taken_bytes_ += untaken_bytes();
  return std::exchange(beast_->get().body(), {});
}

}  // namespace tenter::app
