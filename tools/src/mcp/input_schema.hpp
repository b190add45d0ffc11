#pragma once

#include <tenter/io/json.hpp>

namespace tenter::mcp {

/// What arguments are checked against: the part of a server's schema that means the same in every
/// draft, with local references spelled out. It refuses nothing that `schema` accepts, and has no
/// cycle for the validator to follow for ever.
json::object checkable_part(const json::object& schema);

/// What the model is shown. The APIs want `properties` at the top, and no `anyOf` or its like.
json::object as_shown_to_models(json::object schema);

}  // namespace tenter::mcp
