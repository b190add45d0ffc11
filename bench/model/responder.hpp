#pragma once

#include <memory>
#include <unordered_map>

#include <boost/json/value.hpp>

#include "script.hpp"

namespace bench {

struct Response {
  /// All of it, as HTTP: one write for each event if it is paced, or else one for all.
  std::vector<std::string> writes;
  bool is_step = false;
  bool is_final = false;
  bool lost_text = false;
};

std::shared_ptr<const Response> json_response(int status, const boost::json::value& body);

/// Answers by a script. The sessions of one driver send the same bytes, so it checks each request
/// and frames its reply only once. That keeps it cheaper than any of its clients.
class Responder {
 public:
  Responder(Script script, bool is_paced) : script_{std::move(script)}, is_paced_{is_paced} {}

  /// Throws as `Script::answer` does.
  std::shared_ptr<const Response> respond_to(const std::string& request);

 private:
  struct Known {
    std::string request;
    std::shared_ptr<const Response> response;
  };

  Script script_;
  bool is_paced_;
  /// The latest request of each size.
  std::unordered_map<std::size_t, Known> known_;
};

}  // namespace bench
