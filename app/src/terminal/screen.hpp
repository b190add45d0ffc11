#pragma once

#include <string>
#include <string_view>

#include <tenter/io/json.hpp>
#include <tenter/io/task.hpp>

namespace tenter::app {

enum class Colour { red = 31, green = 32, yellow = 33, cyan = 36, bold = 1, dim = 2 };

/// Stdout or stderr, unbuffered. It writes what it is given, so callers pass outside text through
/// `printable` first.
class Screen {
 public:
  static Screen& out();
  static Screen& err();

  /// The parts of the status, from the top down.
  enum class Status { command_output, typed_ahead, activity };

  /// Shows a few lines below all else on stderr, in place of that part's earlier ones. They wait
  /// for a whole line, so they never cover a question or streaming text.
  static void show_status(Status part, std::string_view text);
  /// While it lives, what is written to the terminal waits, so that nothing runs into a question.
  class Hold {
   public:
    Hold();
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();
  };

  /// The terminal has echoed a line break.
  static void note_line_ended();

  void write(std::string_view bytes);
  /// In spite of a `Hold`.
  void write_now(std::string_view bytes);
  /// One line, in which even a terminal finds no control character.
  void write_json(const json::value& value);

  /// `text` in colour, on a terminal and unless `NO_COLOR` is set.
  [[nodiscard]] std::string paint(Colour colour, std::string_view text) const;

  [[nodiscard]] bool is_terminal() const { return is_terminal_; }
  /// A terminal that understands escape sequences.
  [[nodiscard]] bool can_redraw() const { return can_redraw_; }
  /// A write has failed: the reader has gone, or the disk is full.
  [[nodiscard]] bool broken() const { return broken_; }

 private:
  explicit Screen(int descriptor);

  /// These need the lock on the cursor.
  static void draw_status();
  static void erase_status();
  void write_over_status(std::string_view bytes);
  void send(std::string_view bytes);

  int descriptor_;
  bool is_terminal_;
  bool can_redraw_;
  bool has_colour_;
  bool interrupted_ = false;
  bool broken_ = false;
};

void send_logs_to_stderr();
void report_error(std::string_view message);

/// `12 ms`, `1.5 s`.
std::string short_duration(Duration duration);
/// Also `3.1 µs`, `250 µs` and `1.4 ms`.
std::string fine_duration(Duration duration);

/// What a call is about, on one line: its command, its path or its arguments.
std::string subject_of(const json::object& args);

/// `[NAME] ` for a subagent's name, and else nothing.
std::string agent_mark(std::string_view agent);

/// At most `characters` of `text` on one safe line, ending in an ellipsis if there was more.
std::string excerpt(std::string_view text, std::size_t characters = 100);

}  // namespace tenter::app
