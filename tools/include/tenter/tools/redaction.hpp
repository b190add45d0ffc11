#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/io/task.hpp>
#include <tenter/tools/invocation.hpp>

namespace tenter {

/// Gives a text with markers in place of its secrets. It may be called on any thread.
using Redactor = std::function<std::string(std::string_view)>;

/// A longer text is searched for secrets off the loop.
inline constexpr std::size_t max_bytes_redacted_on_loop = 16'384;

/// What stands in a result in place of a secret of this kind.
std::string redaction_marker(std::string_view kind);

/// The values in `secrets` that are long enough to be told from ordinary text, the longest first,
/// since one may hold another.
std::vector<std::string> worth_redacting(std::vector<std::string> secrets);
/// `text` with a marker in place of each of `secrets`.
std::string with_markers_for(std::span<const std::string> secrets, std::string text);

/// Puts a marker in place of each private key, and each token of a well-known format.
std::string redact_known_formats(std::string_view text);

/// The same for text that a person may approve or audit. Whatever stands between the lines of a
/// private key stays, so that no command can hide there.
std::string redact_known_formats_exactly(std::string_view text);

/// Searches the call's arguments for secrets, unless that has been done. In a run it has.
Task<> redact(Invocation call, Redactor redactor);

/// The call as events and logs may show it: itself, unless `redact` has found secrets. It cannot
/// be run.
Invocation redacted(const Invocation& call);

}  // namespace tenter
