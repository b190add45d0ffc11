#pragma once

#include <span>
#include <string>
#include <vector>

#include <tenter/io/json.hpp>

namespace tenter {

/// One of valijson's complaints.
struct SchemaError {
  /// The keys and indices that lead to the part of the value that it is about.
  std::vector<std::string> path;
  std::string description;
};

/// Says in plain words why `value` does not fit `schema`, as a list with a line break before each
/// item.
std::string explain(std::span<const SchemaError> errors, const json::value& schema,
                    const json::value& value);

}  // namespace tenter
