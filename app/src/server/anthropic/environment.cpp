#include "server/anthropic/environment.hpp"

#include <array>

#include "assembly/assembly.hpp"

namespace tenter::app::anthropic {
namespace {

constexpr std::array<std::string_view, 6> package_managers{"apt", "cargo", "gem",
                                                           "go",  "npm",   "pip"};

json::object usual_config() {
  json::object packages{{"type", "packages"}};
  for (const std::string_view manager : package_managers) packages[manager] = json::array{};
  return {{"type", "cloud"},
          {"networking", json::object{{"type", "unrestricted"}}},
          {"packages", packages}};
}

void require_closable_network(const Agent& offer) {
  if (policy_of(offer).has_open_network()) {
    refuse("limited networking on this server",
           "its operator has given commands the machine's network, so use unrestricted");
  }
}

json::object networking_of(const Field& given, const Agent& offer) {
  if (type_of(given, {"unrestricted", "limited"}, "use unrestricted or limited") != "limited") {
    given.allow_only({"type"});
    return {{"type", "unrestricted"}};
  }
  constexpr std::string_view remedy =
      "limited closes the network, and unrestricted leaves it to the operator's rules";
  given.allow_only({"type", "allowed_hosts", "allow_package_managers", "allow_mcp_servers"});
  refuse_if_given(given, "allowed_hosts", remedy);
  for (const auto* name : {"allow_package_managers", "allow_mcp_servers"}) {
    if (const auto flag = given.find(name); flag && flag->flag()) refuse(flag->key(), remedy);
  }
  require_closable_network(offer);
  return {{"type", "limited"},
          {"allowed_hosts", json::array{}},
          {"allow_package_managers", false},
          {"allow_mcp_servers", false}};
}

}  // namespace

void patch_config(json::object& environment, const Field& body, const Agent& offer) {
  json::object& config = environment.emplace("config", usual_config()).first->value().as_object();
  const auto given = body.find("config");
  if (!given) return;
  type_of(*given, {"cloud"}, "use cloud, whose tools run in the server's sandbox");
  given->allow_only({"type", "networking", "packages"});
  if (const auto packages = given->find("packages")) {
    packages->allow_only({"type", "apt", "cargo", "gem", "go", "npm", "pip"});
    for (const std::string_view manager : package_managers)
      refuse_if_given(*packages, manager, "have the agent or the operator install them");
  }
  if (const auto networking = given->find("networking"))
    config["networking"] = networking_of(*networking, offer);
}

void restrict_to(const json::object& environment, Restrictions& restrictions) {
  if (environment.at("config").at("networking").at("type") == "limited")
    restrictions.deny.emplace_back("WebFetch(domain:*)");
}

}  // namespace tenter::app::anthropic
