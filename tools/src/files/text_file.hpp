#pragma once

#include <bit>
#include <optional>
#include <string>
#include <string_view>

namespace tenter {

/// A file's bytes as text to edit. UTF-16 with a byte order mark is decoded, and any other bytes
/// stay as they are.
class TextFile {
 public:
  explicit TextFile(std::string bytes);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] bool is_utf16() const { return order_.has_value(); }

  /// The bytes that `new_text` has in this file's encoding. Throws `std::invalid_argument`, worded
  /// for the model, if U+FFFD would take the place of bytes that could not be decoded.
  [[nodiscard]] std::string bytes_for(std::string_view new_text) const;

 private:
  std::string text_;
  std::optional<std::endian> order_;
  bool is_damaged_ = false;
};

/// Whether a file that starts with `head` is binary, as git decides.
bool is_binary(std::string_view head);

/// What such a file is: "a binary file", or text in an encoding that the tools do not decode.
std::string_view kind_of_binary(std::string_view head);

}  // namespace tenter
