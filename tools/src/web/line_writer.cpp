#include "web/line_writer.hpp"

#include <utility>

namespace tenter {

void LineWriter::words(std::string_view text) {
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(" \t\n\r\f"), text.size());
    if (end > 0) write(text.substr(0, end));
    space_ = end < text.size();
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

void LineWriter::write(std::string_view text) {
  if (text_.empty() || line_breaks_ > 0) {
    if (!text_.empty()) append(std::string(line_breaks_, '\n'));
    append(first_indent_.empty() ? indent_ : std::exchange(first_indent_, {}));
  } else if (space_) {
    append(" ");
  }
  line_breaks_ = 0;
  space_ = false;
  append(std::exchange(opening_, {}));
  append(text);
}

void LineWriter::end_line(std::size_t count) {
  if (is_on_one_line()) {
    space_ = true;
  } else {
    line_breaks_ = std::max(line_breaks_, count);
  }
}

void LineWriter::add_line_break() {
  end_line(line_breaks_ + 1);
}

void LineWriter::append(std::string_view text) {
  if (!is_full()) text_ += text;
}

}  // namespace tenter
