#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/io/json.hpp>

namespace tenter {

/// What stands in a result in place of a secret of this kind.
std::string redaction_marker(std::string_view kind);

/// The values in `secrets` that are long enough to be told from ordinary text, the longest first,
/// since one may hold another.
std::vector<std::string> worth_redacting(std::vector<std::string> secrets);
std::string with_markers_for(std::span<const std::string> secrets, std::string text);

/// Advice for a model whose arguments hold a marker that could end up in a file; else empty.
std::string redaction_marker_problem(const json::object& args);

bool holds_redaction_marker(std::string_view text);

}  // namespace tenter
