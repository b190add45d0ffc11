#pragma once

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tenter {

/// SQL that SQLite and PostgreSQL both take. What stands between `/*pg` and `*/` is for
/// PostgreSQL alone, and may be the whole statement. Both have `clock()`: the database's time, in
/// microseconds since 1970.
///
/// A status changes faster than the planner's statistics, so only one index may fit a statement.
/// Beside a key, write other conditions as `(…) IS TRUE`, which no index serves. Without a key,
/// ask for the order of the index that is meant.
struct Statement {
  /// An array of text, which SQLite lacks.
  using List = std::vector<std::string>;
  /// A string may hold any bytes.
  using Value = std::variant<std::int64_t, std::string, List>;

  template <class... Values>
  explicit Statement(std::string_view text, Values... given) : sql{text} {
    (values.push_back(value_of(std::move(given))), ...);
  }

  /// A constant. Its parameters are `?1`, `?2` and so on.
  std::string_view sql;
  std::vector<Value> values;

 private:
  static Value value_of(std::integral auto number) { return static_cast<std::int64_t>(number); }
  static Value value_of(std::string text) { return text; }
  static Value value_of(std::string_view text) { return std::string{text}; }
  static Value value_of(List list) { return list; }
};

/// Each column as text; NULL is empty.
struct Row {
  std::vector<std::string> texts;

  [[nodiscard]] std::string_view text(std::size_t column) const { return texts.at(column); }

  [[nodiscard]] std::int64_t integer(std::size_t column) const {
    const std::string_view digits = text(column);
    std::int64_t number = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    return number;
  }
};

using Rows = std::vector<Row>;
using Statements = std::vector<Statement>;

}  // namespace tenter
