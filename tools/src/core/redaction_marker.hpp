#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/io/json.hpp>
#include <tenter/tools/redaction.hpp>

namespace tenter {

/// Advice for a model whose arguments hold a marker that could end up in a file; else empty.
std::string redaction_marker_problem(const json::object& args);

bool holds_redaction_marker(std::string_view text);

}  // namespace tenter
