#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include <tenter/agent/agent.hpp>
#include <tenter/host/session_host.hpp>

#include "server/http/message.hpp"
#include "server/keys.hpp"
#include "server/metrics.hpp"
#include "server/volume.hpp"

namespace tenter::app {

/// What the routes work with.
struct Services {
  SessionHost& host;
  const Agent& agent;
  const KeyRing& keys;
  Metrics& metrics;
  std::filesystem::path workspace_root;
  /// With a database.
  const std::optional<VolumeWatch>& volume;
  Duration heartbeat;
  bool draining = false;
};

/// A request that has been let in.
struct Call {
  Services& services;
  const Request& request;
  /// Absent on a route that needs none.
  std::optional<Key> key;
  /// What stood for `{id}` in the route.
  std::string id;
  std::map<std::string, std::string, std::less<>> query;
  /// An object; an empty one if there was no body.
  json::value body;

  [[nodiscard]] SessionKey session() const { return {key->tenant, id}; }
};

struct Route {
  std::string_view method;
  std::string_view path;
  /// Any one of them will do. None: the route needs no key.
  std::set<Role> roles;
  /// Throws `HttpError`, `HostError`, `JournalError`, or `std::invalid_argument` for bad input.
  Task<Response> (*handler)(const Call&);
};

/// `openapi.json` describes exactly these.
std::span<const Route> routes();

}  // namespace tenter::app
