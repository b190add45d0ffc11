#pragma once

#include <set>
#include <string>
#include <vector>

#include "server/routes.hpp"

namespace tenter::app {

/// The way in: checks where a request comes from and whose it is, hands it to its route, turns a
/// failure into a response, and logs it.
class Api {
 public:
  /// Beside addresses and `localhost`, it answers to `own_name` and `other_names`.
  Api(Services services, const std::string& own_name, const std::vector<std::string>& other_names);

  Task<Response> handle(const Request& request);
  void report_draining() { services_.draining = true; }

 private:
  Task<Response> dispatch(Call& call, const Route*& route);
  void check_origin(const Request& request) const;
  [[nodiscard]] Key authenticate(const Request& request) const;

  Services services_;
  std::set<std::string> names_;
};

}  // namespace tenter::app
