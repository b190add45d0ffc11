#pragma once

#include <vector>

#include <tenter/io/image.hpp>

#include "input/field.hpp"
#include "server/http/message.hpp"

namespace tenter::app {

/// Reads and parses a body. Unless the operator has set a limit, images have room beyond the usual
/// one on a route that `takes_images`. Throws `HttpError` or `std::invalid_argument`.
Task<json::value> read_json(const Request& request, bool takes_images);

/// From fields that hold them in base64. Throws `std::invalid_argument`, naming the one at fault.
Task<Images> images_from(std::vector<Field> encoded);

}  // namespace tenter::app
