#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tenter {

struct Patch {
  std::string_view old_text;
  std::string_view new_text;
  bool replace_all = false;
};

struct PatchedText {
  std::string content;
  std::size_t replacements = 0;
  std::size_t first_line = 0;
};

/// Changes no byte outside the matches. LF and CRLF match each other, and the new text takes the
/// line ends of the place where it goes, unless the patch changes nothing but line ends. Throws
/// `std::invalid_argument`, worded for the model, for no match, an ambiguous one, no change, or a
/// result above `max_bytes`.
PatchedText apply_patch(std::string_view content, const Patch& patch, std::size_t max_bytes);

}  // namespace tenter
