#include "mcp/oauth/requests.hpp"

#include <fmt/format.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/tools/redaction.hpp>

#include "text/json_text.hpp"

namespace tenter::oauth {
namespace {

constexpr std::size_t max_reply_bytes = std::size_t{256} << 10U;

Task<Reply> send(std::string method, std::string url, std::string body, HttpHeaders headers) {
  headers.emplace_back("Accept", "application/json");
  const HttpClientOptions options{.timeout = request_timeout,
                                  .max_response_bytes = max_reply_bytes};
  const HttpClient client = co_await blocking([&] { return HttpClient{url, options}; });
  const HttpResponse response =
      co_await client.send(std::move(method), "", std::move(body), std::move(headers));
  co_return Reply{response.status,
                  parse_object(without_bom(response.body)).value_or(json::object{})};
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
  return send("GET", std::move(url), {}, {});
}

Task<Reply> post(std::string url, std::string body, HttpHeaders headers) {
  return send("POST", std::move(url), std::move(body), std::move(headers));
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
