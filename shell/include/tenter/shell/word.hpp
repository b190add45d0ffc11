#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenter::shell {

/// Control characters that stand, in a word, for what only running the command would tell. Being
/// text, they survive joining, variables and a nested `sh -c`.
namespace mark {
/// Anything, or nothing: a variable that the command did not set, or a program's output.
inline constexpr char anything = '\x01';
/// A name or a number, never empty and with no slash: `$$`, or what `mktemp` makes up.
inline constexpr char some_name = '\x02';
/// An unquoted `*`, `?` and `[`.
inline constexpr char star = '\x03';
inline constexpr char question = '\x04';
inline constexpr char bracket = '\x05';
/// Any number of folders, as `find` walks them.
inline constexpr char any_depth = '\x06';

inline constexpr std::string_view all = "\x01\x02\x03\x04\x05\x06";
inline constexpr std::string_view unknowns = "\x01\x02\x06";
inline constexpr std::string_view wildcards = "\x03\x04\x05\x06";
}  // namespace mark

inline constexpr int no_command = -1;

/// An argument after expansion, or the whole of a stream.
struct Word {
  std::string text;
  /// The command whose output went into it.
  int source = no_command;

  static Word unknown(int source = no_command) { return {{mark::anything}, source}; }
};

using Words = std::vector<Word>;

constexpr bool holds_any(std::string_view text, std::string_view characters) {
  return std::ranges::find_first_of(text, characters) != text.end();
}

constexpr bool holds(std::string_view text, const auto& part) {
  return text.find(part) != std::string_view::npos;
}

/// Turns `*`, `?` and `[` into marks.
std::string as_pattern(std::string_view text);

/// Turns wildcards back into `*`, `?` and `[`. The other marks stay.
std::string as_written(std::string_view text);

/// For a person: with an ellipsis for what is not known.
std::string shown(std::string_view text);

/// Whether `name` fits a pattern of marks. As in the shell, no wildcard matches a leading dot.
bool fits_pattern(std::string_view name, std::string_view pattern);

/// Whether `text` is one of `choices`, such as `delete|delete-*`.
bool one_of(std::string_view text, std::string_view choices);

/// Whether `text` fits `pattern`, in which `wildcard` stands for any text.
bool fits(std::string_view text, std::string_view pattern, char wildcard = '*');

Word joined(std::span<const Word> words, std::string_view separator = " ");

/// Leaves out empty parts.
Words split(const Word& word, std::string_view separators = " \t\n");

/// Whether it has the form `NAME=value`.
bool is_assignment(std::string_view text);

/// Whether no value of the variable can make a program run another. Takes `NAME` or `NAME=value`.
bool is_harmless_variable(std::string_view text);

}  // namespace tenter::shell
