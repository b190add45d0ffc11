#pragma once

#include <cstdint>
#include <optional>
#include <string>

// Reads refusals that say that something is too large. Providers word them as they like, so these
// go by what is said to be too large. `words` is in lower case.

namespace tenter {

/// Whether it is the conversation, and not a rate, the output cap or a single field.
bool says_context_overflow(const std::string& words);
std::optional<std::int64_t> stated_context_size(const std::string& words);

/// The model's own cap, if the one that was `sent` is refused as above it.
std::optional<std::int64_t> stated_output_cap(const std::string& words, std::int64_t sent);
/// For an overflow that counts the cap that was `sent` against the context: a lower one, unless it
/// is small enough that the prompt is to blame.
std::optional<std::int64_t> output_cap_that_leaves_room(const std::string& words,
                                                        std::int64_t sent);

std::optional<std::size_t> stated_max_tools(const std::string& words, std::size_t sent);

}  // namespace tenter
