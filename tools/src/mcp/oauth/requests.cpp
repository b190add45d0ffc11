#include "mcp/oauth/requests.hpp"

#include <fmt/format.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/cancellation.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/tools/redaction.hpp>

#include "http/endpoint.hpp"
#include "proxy/page_url.hpp"
#include "text/json_text.hpp"

namespace tenter::oauth {
namespace {

constexpr std::size_t max_reply_bytes = std::size_t{256} << 10U;
constexpr int max_redirects = 5;

json::object object_of(std::string_view body) {
  return parse_object(without_bom(body)).value_or(json::object{});
}

struct Document final : ResponseReader {
  void on_head(const ResponseHead& head) override {
    status = head.status();
    if (status / 100 == 3) location = head.header("Location");
  }
  void on_body(std::string_view bytes) override { body += bytes; }
  [[nodiscard]] bool satisfied() const override { return body.size() > max_reply_bytes; }

  unsigned status = 0;
  std::string location;
  std::string body;
};

Task<Document> document_at(Url url) {
  HttpEndpointOptions options{.url = std::move(url),
                              .headers = {{"Accept", "application/json"}},
                              .connect_timeout = request_timeout,
                              .total_timeout = request_timeout};
  // It loads the system's certificates.
  const auto endpoint =
      co_await blocking([&] { return std::make_unique<HttpEndpoint>(std::move(options)); });
  Document document;
  const auto caller = co_await asio::this_coro::cancellation_state;
  try {
    co_await endpoint->send({.method = "GET"}, document);
  } catch (const HttpError&) {
    if (is_cancelled(caller)) throw_cancelled();  // The connection broke because of that.
    throw;
  }
  co_return document;
}

bool has_origin_of(const Url& first, std::string_view link) {
  try {
    const Url url = Url::parse(link, "a redirect");
    return url.secure == first.secure && url.host == first.host && url.port == first.port;
  } catch (const std::invalid_argument&) {
    return false;
  }
}

}  // namespace

std::string encoded(const Parameters& parameters) {
  std::string text;
  for (const auto& [name, value] : parameters) {
    if (!value.empty())
      text += fmt::format("{}{}={}", text.empty() ? "" : "&", name, percent_encoded(value));
  }
  return text;
}

bool Reply::ok() const {
  return status / 100 == 2 && string_in(body, "error").empty();
}

std::string Reply::problem(std::vector<std::string> secrets) const {
  std::string text = fmt::format("HTTP {}", status);
  for (const char* key : {"error", "error_description"}) {
    if (const std::string_view said = string_in(body, key); !said.empty())
      text.append(": ").append(said);
  }
  return preview(with_markers_for(worth_redacting(std::move(secrets)), std::move(text)), 300);
}

Task<Reply> get(std::string url) {
  for (int redirects = 0;; ++redirects) {
    const Url parts = Url::parse(url, "the URL");
    const Document document = co_await interruptible(document_at(parts));
    url = document.location.empty() ? "" : resolve_link(url, document.location);
    if (redirects < max_redirects && has_origin_of(parts, url)) continue;
    co_return Reply{document.status, object_of(document.satisfied() ? "" : document.body)};
  }
}

Task<Reply> post(std::string url, std::string body, HttpHeaders headers) {
  headers.emplace_back("Accept", "application/json");
  const HttpClientOptions options{.timeout = request_timeout,
                                  .max_response_bytes = max_reply_bytes};
  const HttpClient client = co_await blocking([&] { return HttpClient{url, options}; });
  const HttpResponse response =
      co_await client.send("POST", "", std::move(body), std::move(headers));
  co_return Reply{response.status, object_of(response.body)};
}

std::vector<std::string> strings_in(const json::object& document, std::string_view key) {
  std::vector<std::string> strings;
  if (const json::array* list = array_in(document, key)) {
    for (const json::value& item : *list) {
      if (item.is_string()) strings.emplace_back(item.get_string());
    }
  }
  return strings;
}

}  // namespace tenter::oauth
