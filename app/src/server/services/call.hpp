#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/agent/agent.hpp>
#include <tenter/host/session_host.hpp>

#include "host_group.hpp"
#include "server/http/message.hpp"
#include "server/http/options.hpp"
#include "server/services/keys.hpp"
#include "server/services/metrics.hpp"
#include "server/services/volume.hpp"

namespace tenter::app {

/// What the routes work with.
struct Services {
  SessionHost& host;
  const Agent& agent;
  const KeyRing& keys;
  Metrics& metrics;
  const HostGroup& hosts;
  std::filesystem::path workspace_root;
  /// With a database.
  const std::optional<VolumeWatch>& volume;
  Duration heartbeat;
  FileLimits file_limits;
  bool draining = false;
};

/// A request that has been let in.
struct Call {
  Services& services;
  const Request& request;
  /// Absent on a route that needs none.
  std::optional<Key> key;
  /// What stood for `{id}` in the route; and, decoded, for `{item}` or `{path}`.
  std::string id;
  std::string item;
  std::map<std::string, std::string, std::less<>> query;
  /// An object; an empty one if there was no body.
  json::value body;

  [[nodiscard]] SessionKey session() const { return {key->tenant, id}; }
};

struct Route {
  std::string_view method;
  /// `{id}` and `{item}` stand for one segment each, and `{path}` for all the rest.
  std::string_view path;
  /// Any one of them will do. None: the route needs no key.
  std::set<Role> roles;
  /// Throws `HttpError`, `HostError`, `JournalError`, or `std::invalid_argument` for bad input.
  Task<Response> (*handler)(const Call&);
  /// The parameters that it takes. One that ends in `*` stands for all that start so.
  std::vector<std::string_view> query;
  /// The handler reads the body itself. Otherwise a `POST` has a JSON object.
  bool takes_bytes = false;
  /// That object may hold images, and so be larger.
  bool takes_images = false;
};

inline Route with_images(Route route) {
  route.takes_images = true;
  return route;
}

using Routes = std::vector<Route>;

}  // namespace tenter::app
