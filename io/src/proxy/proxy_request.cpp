#include "proxy/proxy_request.hpp"

#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <fmt/format.h>

namespace tenter {
namespace {

namespace http = boost::beast::http;

constexpr std::uint32_t max_head_bytes = 131'072;

}  // namespace

struct ProxyRequest::Parser : http::request_parser<http::buffer_body> {
  /// Gives the number of bytes that it has used.
  std::size_t feed(std::string_view bytes) {
    get().body().data = discarded.data();
    get().body().size = discarded.size();
    boost::system::error_code error;
    const std::size_t used = put(boost::asio::buffer(bytes), error);
    if (error && error != http::error::need_more && error != http::error::need_buffer)
      throw std::invalid_argument{"the request is not HTTP: " + error.message()};
    return used;
  }

  std::array<char, 16'384> discarded;
};

ProxyRequest::ProxyRequest(std::string_view head) : parser_{std::make_unique<Parser>()} {
  parser_->header_limit(max_head_bytes);
  parser_->body_limit(UINT64_MAX);
  parser_->feed(head);
  const std::string target{parser_->get().target()};
  // Clients send characters in a path that a strict parser refuses, so that passes as it is.
  const std::size_t path = target.find_first_of("/?", target.find("//") + 2);
  url_ = Url::parse(is_connect() ? "https://" + target : target.substr(0, path), "The target");
  if (is_connect()) return;
  if (url_.secure) throw std::invalid_argument{"use CONNECT for an https URL"};
  if (path != std::string::npos) url_.path = (target[path] == '/' ? "" : "/") + target.substr(path);
}

ProxyRequest::~ProxyRequest() = default;

bool ProxyRequest::is_connect() const {
  return parser_->get().method() == http::verb::connect;
}

std::string ProxyRequest::head_for(const Url* next_proxy) const {
  const auto& request = parser_->get();
  std::string head = fmt::format("{} {}{} HTTP/1.{}\r\nHost: {}\r\nConnection: close\r\n",
                                 std::string{request.method_string()},
                                 next_proxy ? "http://" + url_.authority() : "", url_.target(),
                                 request.version() % 10, url_.authority());
  if (next_proxy && !next_proxy->credentials.empty())
    head += fmt::format("Proxy-Authorization: {}\r\n", next_proxy->credentials);
  using enum http::field;
  constexpr std::array replaced{
      host, connection, keep_alive, proxy_connection, proxy_authorization, upgrade};
  for (const auto& field : request) {
    if (std::ranges::count(replaced, field.name()) == 0)
      head +=
          fmt::format("{}: {}\r\n", std::string{field.name_string()}, std::string{field.value()});
  }
  return head + "\r\n";
}

std::size_t ProxyRequest::take_body(std::string_view bytes) {
  std::size_t taken = 0;
  for (std::size_t used = 1; used > 0 && taken < bytes.size() && !is_complete(); taken += used)
    used = parser_->feed(bytes.substr(taken));
  if (!is_complete() && bytes.size() - taken > max_head_bytes)
    throw std::invalid_argument{"a chunk's header is too long"};
  return taken;
}

bool ProxyRequest::is_complete() const {
  return parser_->is_done();
}

}  // namespace tenter
