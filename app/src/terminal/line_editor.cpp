#include <histedit.h>

#include <algorithm>
#include <clocale>
#include <csignal>
#include <cwchar>
#include <exception>
#include <span>
#include <utility>
#include <vector>

#include <boost/algorithm/string/replace.hpp>
#include <boost/asio/signal_set.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/text.hpp>

#include "terminal/keyboard.hpp"
#include "terminal/line_reader.hpp"
#include "terminal/screen.hpp"
#include "text/slices.hpp"

namespace tenter::app {
namespace {

/// libedit cannot show more than a screenful, so a larger paste appears as a label.
constexpr std::size_t max_shown_paste_bytes = 600;
constexpr std::ptrdiff_t max_shown_paste_lines = 10;
constexpr std::size_t max_listed_choices = 100;

// From `mbrtowc`.
constexpr std::size_t invalid_sequence = SIZE_MAX;
constexpr std::size_t unfinished_sequence = SIZE_MAX - 1;

constexpr std::string_view bracket_pastes = "\x1b[?2004h";
constexpr std::string_view stop_bracketing = "\x1b[?2004l";
constexpr std::string_view end_of_paste = "\x1b[201~";

constexpr auto bindings = std::to_array<std::pair<const char*, const char*>>({
    {"\\e[200~", "tenter-paste"},
    {"\\e\r", "tenter-break"},
    {"\\e\n", "tenter-break"},
    {"^I", "tenter-complete"},
    {"\\e[Z", "tenter-mode"},
    {"^R", "em-inc-search-prev"},
    {"^W", "ed-delete-prev-word"},
    {"\\e[3~", "ed-delete-next-char"},
    {"\\e[1~", "ed-move-to-beg"},
    {"\\e[4~", "ed-move-to-end"},
    {"\\e[1;5C", "em-next-word"},
    {"\\e[1;5D", "ed-prev-word"},
});

std::string common_start(const std::vector<std::string>& words) {
  std::string_view start = words.front();
  for (const std::string& word : words) {
    const auto same = std::ranges::mismatch(start, word).in1 - start.begin();
    start = tenter::head_of(start, static_cast<std::size_t>(same));
  }
  return std::string{start};
}

class LineEditor final : public LineReader {
 public:
  LineEditor(CommandLoop& loop, PromptHistory& prompts, EditorActions actions)
      : keyboard_{loop},
        screen_signals_{loop.executor(), SIGWINCH, SIGCONT},
        prompts_{prompts},
        actions_{std::move(actions)} {
    std::ignore = std::setlocale(LC_CTYPE, "C.UTF-8");  // All text is UTF-8, whatever LANG says.
    editor_.reset(el_init("tenter", stdin, stderr, stderr));
    EditLine* editor = editor_.get();
    el_set(editor, EL_CLIENTDATA, this);
    el_set(editor, EL_EDITOR, "emacs");
    el_set(
        editor, EL_PROMPT, +[](EditLine* from) {
          return of(from).earlier_lines_.empty() ? of(from).prompt_.c_str() : "  ";
        });
    el_set(
        editor, EL_GETCFN, +[](EditLine* from, wchar_t* key) { return of(from).read_key(*key); });
    // Wide, because el_set would leak a copy of each string.
    el_wset(
        editor, EL_ADDFN, L"tenter-paste", L"Insert a bracketed paste",
        +[](EditLine* from, wint_t /*key*/) { return of(from).paste(); });
    el_wset(
        editor, EL_ADDFN, L"tenter-break", L"Insert a line break",
        +[](EditLine* from, wint_t /*key*/) { return of(from).insert("\n"); });
    el_wset(
        editor, EL_ADDFN, L"tenter-complete", L"Complete a command or a file's name",
        +[](EditLine* from, wint_t /*key*/) { return of(from).guarded(&LineEditor::complete); });
    el_wset(
        editor, EL_ADDFN, L"tenter-mode", L"Go to the next permission mode",
        +[](EditLine* from, wint_t /*key*/) { return of(from).guarded(&LineEditor::next_mode); });
    for (const auto& [keys, action] : bindings) el_set(editor, EL_BIND, keys, action, nullptr);
    // With these, a pasted CRLF would arrive as two line breaks.
    el_set(editor, EL_SETTY, "-d", "-icrnl", "-inlcr", nullptr);
    el_set(editor, EL_HIST, history, prompts_.list());
    el_source(editor, nullptr);
    follow_screen();
  }

  /// Only now, so that what is pasted during a run is bracketed too.
  ~LineEditor() override {
    if (Screen::err().can_redraw()) Screen::err().write(stop_bracketing);
  }

  std::optional<std::string> read() override {
    earlier_lines_.clear();
    pastes_.clear();
    prompt_ = actions_.prompt();
    std::optional<std::string> line;
    while ((line = edit_line()) && line->ends_with('\\')) {
      line->back() = '\n';
      earlier_lines_ += *line;
    }
    if (!line) return std::nullopt;
    line->insert(0, earlier_lines_);
    for (const auto& [label, text] : pastes_) boost::replace_first(*line, label, text);
    prompts_.add(*line);
    return line;
  }

 private:
  static LineEditor& of(EditLine* editor) {
    void* self = nullptr;
    el_get(editor, EL_CLIENTDATA, &self);
    return *static_cast<LineEditor*>(self);
  }

  /// Early, so that nothing that is typed at the prompt meets the terminal's own line limit.
  void take_terminal() {
    el_set(editor_.get(), EL_PREP_TERM, 1);
    if (Screen::err().can_redraw()) Screen::err().write(bracket_pastes);
  }

  std::optional<std::string> edit_line() {
    el_resize(editor_.get());
    take_terminal();
    is_editing_ = true;
    int size = 0;
    const char* text = el_gets(editor_.get(), &size);
    is_editing_ = false;
    el_set(editor_.get(), EL_PREP_TERM, 0);
    if (!text || failure_) Screen::err().write("\n");
    Screen::note_line_ended();

    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    if (!text) return std::nullopt;
    std::string line = text;
    if (line.ends_with('\n')) line.pop_back();
    return line;
  }

  /// After Ctrl-Z, the shell has had the terminal.
  void follow_screen() {
    screen_signals_.async_wait([this](boost::system::error_code aborted, int signal) {
      if (aborted) return;
      if (is_editing_ && signal == SIGWINCH) el_resize(editor_.get());
      if (is_editing_ && signal == SIGCONT) {
        el_set(editor_.get(), EL_PREP_TERM, 0);
        take_terminal();
        el_set(editor_.get(), EL_REFRESH);
      }
      follow_screen();
    });
  }

  /// No exception may cross libedit, so one is kept for later and ends the line.
  std::optional<char> next_byte() {
    try {
      if (!failure_) return keyboard_.next_byte();
    } catch (...) {
      failure_ = std::current_exception();
    }
    return std::nullopt;
  }

  int read_key(wchar_t& key) {
    std::mbstate_t state{};
    while (const auto byte = next_byte()) {
      const std::size_t length = std::mbrtowc(&key, &*byte, 1, &state);
      if (length == invalid_sequence) key = L'\uFFFD';
      if (length != unfinished_sequence) return 1;
    }
    return 0;
  }

  unsigned char paste() {
    std::string text;
    bool is_too_long = false;
    while (!text.ends_with(end_of_paste)) {
      const auto byte = next_byte();
      if (!byte) return CC_EOF;
      text += *byte;
      if (text.size() <= max_prompt_bytes) continue;
      is_too_long = true;
      text.erase(0, text.size() - end_of_paste.size());
    }
    if (is_too_long) {
      Screen::err().write("\nThat paste is over 16 MiB. Put it in a file, and name that.\n");
      return CC_REDISPLAY;
    }
    text.resize(text.size() - end_of_paste.size());
    boost::replace_all(text, "\r\n", "\n");
    std::ranges::replace(text, '\r', '\n');
    text = to_utf8(std::move(text));

    const auto lines = std::ranges::count(text, '\n') + (text.ends_with('\n') ? 0 : 1);
    if (text.size() <= max_shown_paste_bytes && lines <= max_shown_paste_lines &&
        printable(text) == text)
      return insert(text);
    std::string label =
        fmt::format("[paste {}: {} line{}]", pastes_.size() + 1, lines, lines == 1 ? "" : "s");
    return insert(pastes_.emplace_back(std::move(label), std::move(text)).first);
  }

  /// Like `next_byte`, but the line goes on.
  unsigned char guarded(unsigned char (LineEditor::*action)()) {
    try {
      return (this->*action)();
    } catch (const std::exception& error) {
      Screen::err().write("\n");
      report_error(error.what());
      return CC_REDISPLAY;
    }
  }

  unsigned char next_mode() {
    actions_.next_mode();
    prompt_ = actions_.prompt();
    return CC_REFRESH;
  }

  unsigned char complete() {
    const LineInfo* line = el_line(editor_.get());
    const auto [word, choices] =
        actions_.complete(earlier_lines_ + std::string{line->buffer, line->cursor});
    if (word.empty() && choices.empty()) return insert("\t");
    if (choices.empty()) return CC_ERROR;
    std::string start = common_start(choices);
    if (choices.size() == 1 && !start.ends_with('/')) start += ' ';
    if (start.size() > word.size()) {
      el_deletestr(editor_.get(),
                   static_cast<int>(std::ranges::count_if(word, std::not_fn(continues_character))));
      return insert(start);
    }
    const auto listed = std::span{choices}.first(std::min(choices.size(), max_listed_choices));
    Screen::err().write(fmt::format("\n{}{}\n",
                                    printable_line(fmt::to_string(fmt::join(listed, "  "))),
                                    listed.size() < choices.size() ? "  …" : ""));
    return CC_REDISPLAY;
  }

  unsigned char insert(const std::string& text) {
    el_insertstr(editor_.get(), text.c_str());
    return CC_REFRESH;
  }

  Keyboard keyboard_;
  asio::signal_set screen_signals_;
  PromptHistory& prompts_;
  EditorActions actions_;
  std::string prompt_;
  std::unique_ptr<EditLine, decltype(&el_end)> editor_{nullptr, el_end};
  /// Those that ended in a backslash.
  std::string earlier_lines_;
  /// Each label with its text.
  std::vector<std::pair<std::string, std::string>> pastes_;
  std::exception_ptr failure_;
  bool is_editing_ = false;
};

}  // namespace

std::unique_ptr<LineReader> line_editor(CommandLoop& loop, PromptHistory& prompts,
                                        EditorActions actions) {
  return std::make_unique<LineEditor>(loop, prompts, std::move(actions));
}

}  // namespace tenter::app
