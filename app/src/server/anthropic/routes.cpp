#include "server/anthropic/routes.hpp"

#include "server/anthropic/groups.hpp"

namespace tenter::app {

Routes anthropic_routes() {
  Routes all;
  for (const auto group :
       {anthropic::agent_routes, anthropic::environment_routes, anthropic::session_routes,
        anthropic::event_routes, anthropic::resource_routes, anthropic::file_routes})
    std::ranges::move(group(), std::back_inserter(all));
  for (Route& route : all) route.query.emplace_back("beta");  // The SDKs add it to every path.
  return all;
}

}  // namespace tenter::app
