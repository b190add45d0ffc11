#include "server/http/message.hpp"

#include <algorithm>
#include <array>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <tenter/io/json_line.hpp>
#include <tenter/io/text.hpp>

namespace tenter::app {
namespace {

struct Status {
  int number;
  std::string_view phrase;
  /// As an error's `code`.
  std::string_view code;
};

constexpr std::array<Status, 17> statuses{{
    {200, "OK", ""},
    {201, "Created", ""},
    {202, "Accepted", ""},
    {400, "Bad Request", "invalid_request"},
    {401, "Unauthorized", "unauthorized"},
    {403, "Forbidden", "forbidden"},
    {404, "Not Found", "not_found"},
    {405, "Method Not Allowed", "method_not_allowed"},
    {408, "Request Timeout", "timeout"},
    {409, "Conflict", "conflict"},
    {413, "Content Too Large", "too_large"},
    {415, "Unsupported Media Type", "invalid_request"},
    {429, "Too Many Requests", "over_limit"},
    {431, "Request Header Fields Too Large", "too_large"},
    {503, "Service Unavailable", "unavailable"},
    {507, "Insufficient Storage", "disk_full"},
    {500, "Internal Server Error", "internal"},
}};

const Status& status_of(int number) {
  return *std::find_if(statuses.begin(), statuses.end() - 1,
                       [&](const Status& status) { return status.number == number; });
}

}  // namespace

Response json_response(const json::value& body, int status) {
  return {status, "application/json", as_one_line(json::serialize(body)) + '\n'};
}

Response error_response(const HttpError& error) {
  const json::object details{
      {"code", error.code.empty() ? status_of(error.status).code : error.code},
      {"message", to_utf8(error.what())}};
  Response response = json_response(json::object{{"error", details}}, error.status);
  if (error.status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (error.retry_after.count() > 0)
    response.headers.emplace_back("Retry-After", std::to_string(error.retry_after.count()));
  return response;
}

std::string head_of(const Response& response, bool keeps_alive, bool in_chunks) {
  std::string head = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nCache-Control: no-store\r\n"
      "X-Content-Type-Options: nosniff\r\nConnection: {}\r\n",
      response.status, status_of(response.status).phrase, response.content_type,
      keeps_alive ? "keep-alive" : "close");
  for (const auto& [name, value] : response.headers) head += fmt::format("{}: {}\r\n", name, value);
  if (in_chunks) head += "Transfer-Encoding: chunked\r\n";
  if (!response.stream || response.length)
    head += fmt::format("Content-Length: {}\r\n", response.length.value_or(response.body.size()));
  return head + "\r\n";
}

}  // namespace tenter::app
