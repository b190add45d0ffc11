#include "responder.hpp"

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace bench {
namespace {

Response framed(const Turn& turn, bool is_paced) {
  std::vector<std::string> writes{
      "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"};
  for (const std::string& event : turn.events) {
    if (is_paced) writes.emplace_back();
    writes.back() += fmt::format("{:x}\r\n{}\r\n", event.size(), event);
  }
  writes.back() += "0\r\n\r\n";
  return {std::move(writes), turn.is_step, turn.is_final, turn.lost_text};
}

}  // namespace

std::shared_ptr<const Response> json_response(int status, const boost::json::value& body) {
  const std::string text = boost::json::serialize(body);
  return std::make_shared<const Response>(Response{
      {fmt::format("HTTP/1.1 {} \r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{}",
                   status, text.size(), text)}});
}

std::shared_ptr<const Response> Responder::respond_to(const std::string& request) {
  Known& known = known_[request.size()];
  if (!known.response || known.request != request)
    known = {request, std::make_shared<const Response>(framed(script_.answer(request), is_paced_))};
  return known.response;
}

}  // namespace bench
