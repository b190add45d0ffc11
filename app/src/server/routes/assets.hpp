#pragma once

#include <string_view>

#include "server/http/message.hpp"

namespace tenter::app {

/// A file of `app/assets`, which is built into the program. Throws `HttpError` if there is none.
Response asset(std::string_view name);

}  // namespace tenter::app
