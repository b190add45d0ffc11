#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace tenter {

/// Writes text as a browser lays it out. Spaces, line breaks and opening marks are held back until
/// something visible follows, so that empty elements leave no trace.
class LineWriter {
 public:
  explicit LineWriter(std::size_t max_bytes) : max_bytes_{max_bytes} {}

  /// With one space for each run of blanks.
  void words(std::string_view text);
  /// As it is. It must hold no line break.
  void write(std::string_view text);
  /// Ends the line with at least `count` line breaks. Within `on_one_line`, it gives a space.
  void end_line(std::size_t count = 1);
  /// One more than are due.
  void add_line_break();

  /// Puts the marks around what `content` writes, if it writes anything.
  void enclose(std::string_view opening, std::string_view closing, auto content) {
    const std::size_t held = opening_.size();
    const std::size_t written = text_.size();
    opening_ += opening;
    content();
    if (text_.size() > written) {
      append(closing);
    } else {
      opening_.resize(std::min(held, opening_.size()));
    }
  }

  /// Starts the first line of `content` with `first`, and its other lines with `others`.
  void indent(std::string_view first, std::string_view others, auto content) {
    const std::size_t outer = indent_.size();
    first_indent_ = (first_indent_.empty() ? indent_ : first_indent_) + std::string{first};
    indent_ += others;
    content();
    indent_.resize(outer);
    first_indent_.clear();
  }

  void on_one_line(auto content) {
    ++one_line_depth_;
    content();
    --one_line_depth_;
  }

  [[nodiscard]] bool is_on_one_line() const { return one_line_depth_ > 0; }
  /// Nothing more is written then.
  [[nodiscard]] bool is_full() const { return text_.size() > max_bytes_; }
  [[nodiscard]] std::string take() && { return std::move(text_); }

 private:
  void append(std::string_view text);

  std::size_t max_bytes_;
  std::string text_;
  std::string indent_;
  std::size_t one_line_depth_ = 0;
  // What is held back:
  std::size_t line_breaks_ = 0;
  bool space_ = false;
  std::string first_indent_;
  std::string opening_;
};

}  // namespace tenter
