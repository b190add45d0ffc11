#pragma once

#include <functional>
#include <optional>
#include <string>

#include <tenter/io/task.hpp>
#include <tenter/tools/invocation.hpp>

namespace tenter {

/// Gives a text with markers in place of its secrets. It may be called on any thread.
using Censor = std::function<std::string(std::string_view)>;

/// A longer text is searched for secrets off the loop.
inline constexpr std::size_t max_bytes_censored_on_loop = 16'384;

/// `args` without their secrets; nothing if they hold none.
std::optional<json::object> redacted_arguments(const json::object& args, const Censor& censor);

/// Searches the call's arguments for secrets, unless that has been done.
Task<> redact(Invocation call, Censor censor);

/// The call as events and logs may show it: itself, unless `redact` has found secrets. It cannot
/// be run.
Invocation redacted(const Invocation& call);
/// Its arguments as JSON text if `redact` has found secrets, and else nothing.
std::string redacted_text(const Invocation& call);

}  // namespace tenter
