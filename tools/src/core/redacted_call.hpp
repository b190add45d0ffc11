#pragma once

#include <functional>
#include <optional>
#include <string>

#include <tenter/io/task.hpp>
#include <tenter/tools/invocation.hpp>
#include <tenter/tools/redaction.hpp>

namespace tenter {

/// `args` without their secrets; nothing if they hold none.
std::optional<json::object> redacted_arguments(const json::object& args, const Redactor& redactor);

/// The call's arguments as JSON text if `redact` has found secrets, and else nothing.
std::string redacted_text(const Invocation& call);

}  // namespace tenter
