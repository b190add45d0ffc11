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

// Until the runtime uses the new names.
using Censor = Redactor;
inline constexpr auto max_bytes_censored_on_loop = max_bytes_redacted_on_loop;

}  // namespace tenter
