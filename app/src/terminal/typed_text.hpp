#pragma once

#include <string>
#include <string_view>

namespace tenter::app {

/// What keys come to where no line editor reads them. Backspace and Ctrl-U erase, Enter and Ctrl-D
/// end a line, and other control keys do nothing. A line break in a paste is a space.
class TypedText {
 public:
  void add(std::string_view keys);

  [[nodiscard]] const std::string& text() const { return text_; }
  /// The last key is Esc, unless the rest of a sequence is still to come.
  [[nodiscard]] bool ends_in_escape() const { return sequence_ == "\x1b" && !is_pasting_; }

 private:
  void add_to_sequence(char key);
  void add_key(char key);

  std::string text_;
  /// The escape sequence under way.
  std::string sequence_;
  bool is_pasting_ = false;
};

}  // namespace tenter::app
