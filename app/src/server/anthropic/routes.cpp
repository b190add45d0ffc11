#include "server/anthropic/routes.hpp"

namespace tenter::app {

Routes anthropic_routes() {
  return {};
}

}  // namespace tenter::app
