#include "server/routes.hpp"

#include "server/anthropic/routes.hpp"
#include "server/files/routes.hpp"
#include "server/routes/groups.hpp"

namespace tenter::app {

const Routes& routes() {
  static const Routes table = [] {
    Routes all;
    for (const auto group :
         {session_routes, run_routes, history_routes, evidence_routes, file_routes, approval_routes,
          tenant_routes, node_routes, anthropic_routes})
      std::ranges::move(group(), std::back_inserter(all));
    return all;
  }();
  return table;
}

}  // namespace tenter::app
