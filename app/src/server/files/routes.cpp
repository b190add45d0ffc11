#include "server/files/routes.hpp"

namespace tenter::app {

Routes file_routes() {
  return {};
}

}  // namespace tenter::app
