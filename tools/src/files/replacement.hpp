#pragma once

#include <string>
#include <string_view>

namespace tenter {

struct Replacement {
  std::string content;
  /// For the model: whole sentences, each after a space. Usually empty.
  std::string notes;
};

/// The bytes to write when `text` replaces a file that holds `before`. They keep what a model does
/// not see or does not type: the BOM, CRLF line ends, and the bytes that are not UTF-8 on the lines
/// that it left as they were shown. Throws `std::invalid_argument`, worded for the model, if U+FFFD
/// would take the place of such bytes.
Replacement replacement_for(std::string_view before, std::string_view text);

}  // namespace tenter
