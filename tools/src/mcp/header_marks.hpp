#pragma once

#include <string>
#include <vector>

#include <tenter/io/json.hpp>

#include "http/endpoint.hpp"

namespace tenter::mcp {

/// An argument that a schema marks with `x-mcp-header`, for gateways to route by.
struct HeaderMark {
  std::vector<std::string> path;
  std::string name;
};

/// Throws `std::invalid_argument` for a mark that the specification forbids.
std::vector<HeaderMark> header_marks_in(const json::object& schema);

/// `Mcp-Name`, and an `Mcp-Param-` header for each marked argument that is given.
HttpHeaders headers_for_call(std::string_view tool, std::span<const HeaderMark> marks,
                             const json::object& args);

}  // namespace tenter::mcp
