#pragma once

#include <stdexcept>
#include <utility>

namespace tenter::shell {

inline constexpr std::size_t max_commands = 10'000;
/// Of the syntax tree, in which each `&&` of a list is one or two levels.
inline constexpr int max_syntax_depth = 600;
/// Of wrappers, shells, functions and substitutions within each other.
inline constexpr int max_command_depth = 32;
/// Roughly the bytes that expansions and copies may come to.
inline constexpr std::size_t max_cost = std::size_t{64} << 20U;

/// What following a statement and making a word count for, beside their text.
inline constexpr std::size_t statement_cost = 1024;
inline constexpr std::size_t word_cost = 512;

/// Each byte of a command's input may become a word, as for `xargs`.
inline constexpr std::size_t input_byte_cost = 32;
/// What a copy of one variable, function or item of an array counts for, beside its text.
inline constexpr std::size_t entry_cost = 96;

/// Ends an analysis. Its text completes "The command cannot be checked, because …".
class PastLimit : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// Gives a variable another value, until the end of the block.
template <class T>
class Override {
 public:
  Override(T& variable, T value)
      : variable_{variable}, before_{std::exchange(variable, std::move(value))} {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = std::move(before_); }

 private:
  T& variable_;
  T before_;
};

/// Counts one more level, until the end of the block.
[[nodiscard]] inline Override<int> descend(int& depth, int limit) {
  if (depth >= limit) throw PastLimit{"it is nested too deeply"};
  return {depth, depth + 1};
}

}  // namespace tenter::shell
