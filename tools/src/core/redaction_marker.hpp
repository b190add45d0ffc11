#pragma once

#include <string>
#include <string_view>

#include <tenter/io/json.hpp>

namespace tenter {

/// What stands in a result in place of a secret of this kind.
std::string redaction_marker(std::string_view kind);

/// Advice for a model whose arguments hold a marker that could end up in a file; else empty.
std::string redaction_marker_problem(const json::object& args);

bool holds_redaction_marker(std::string_view text);

}  // namespace tenter
