#pragma once

#include <tenter/hooks/context.hpp>

namespace tenter {

/// What a call has to show while its changes wait for an approval. No `after_tool` hook has seen
/// the result yet, so it waits with the changes and not in the journal.
struct HeldResult {
  CallResult result;
  /// For what was rejected before the question.
  std::string reasons;
  std::vector<std::string> rejected;
};

std::string encode_held(const HeldResult& held);
HeldResult decode_held(std::string_view text);

}  // namespace tenter
