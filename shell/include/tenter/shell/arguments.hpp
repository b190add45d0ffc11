#pragma once

#include <optional>

#include <tenter/shell/word.hpp>

namespace tenter::shell {

/// A program's arguments, sorted into options and operands. Lists of options are written as
/// `-r|-R|--recursive`. It refers to the words that it was made from.
class Arguments {
 public:
  enum class Order {
    /// As for most programs.
    mixed,
    /// The first operand ends the options, as for a program that runs another.
    options_first,
  };

  /// `valued` lists the options that take a value.
  explicit Arguments(std::span<const Word> words, std::string_view valued = {},
                     Order order = Order::mixed);

  /// Also within a cluster such as `-rf`, and as an abbreviation such as `--rec`.
  [[nodiscard]] bool has(std::string_view options) const;
  /// The same without abbreviations, for an option that makes a command harmless.
  [[nodiscard]] bool has_exactly(std::string_view options) const;
  [[nodiscard]] bool has_options() const { return !options_.empty(); }

  /// Whether one such as `--name` stands without a value, and so may take the next word after all.
  [[nodiscard]] bool has_bare_long_option() const;

  [[nodiscard]] Words values(std::string_view options) const;
  /// The last of `values`.
  [[nodiscard]] std::optional<Word> value(std::string_view options) const;

  [[nodiscard]] const Words& operands() const { return operands_; }
  /// Empty if there are not that many.
  [[nodiscard]] std::string_view operand(std::size_t index) const;
  /// How many operands stand before `--`, if there is one.
  [[nodiscard]] std::optional<std::size_t> dashes() const { return dashes_; }

  /// Whether they fit `shape`, such as `s3 rm --recursive !--dryrun`. Its options may stand
  /// anywhere, and those after a `!` nowhere. Its other words are the first operands, as for
  /// `one_of`; `...` passes over any number, and `$` says that no more follow.
  [[nodiscard]] bool fit(std::string_view shape) const;

 private:
  struct Option {
    /// `--force`, or the letter of `-f`; or a whole word such as `-delete`.
    std::string_view name;
    std::optional<std::string_view> value;
    int source = no_command;

    [[nodiscard]] bool is(std::string_view options, bool abbreviated) const;
  };

  /// Returns whether the last of them takes the next word as its value.
  bool add_options(const Word& word, std::string_view valued);
  [[nodiscard]] bool operands_fit(std::span<const std::string_view> shape, std::size_t at) const;

  std::vector<Option> options_;
  Words operands_;
  /// For each operand: it follows an option, and so may be the value of one that is not listed.
  std::vector<bool> may_be_value_;
  std::optional<std::size_t> dashes_;
};

}  // namespace tenter::shell
