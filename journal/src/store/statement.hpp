#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <memory>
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

  /// It must outlive the statement, and have few forms, since each is prepared and kept. Its
  /// parameters are `?1`, `?2` and so on.
  std::string_view sql;
  std::vector<Value> values;

 private:
  static Value value_of(std::integral auto number) { return static_cast<std::int64_t>(number); }
  static Value value_of(std::string text) { return text; }
  static Value value_of(std::string_view text) { return std::string{text}; }
  static Value value_of(List list) { return list; }
};

/// A row of a result, read by the names of its columns. Each is text, and NULL is empty.
class Row {
 public:
  using Names = std::shared_ptr<const std::vector<std::string>>;

  Row(Names names, std::vector<std::string> texts)
      : names_{std::move(names)}, texts_{std::move(texts)} {}

  /// These throw `std::out_of_range` if there is no such column.
  [[nodiscard]] const std::string& text(std::string_view column) const {
    return texts_.at(std::ranges::find(*names_, column) - names_->begin());
  }
  [[nodiscard]] std::int64_t integer(std::string_view column) const {
    return integer_of(text(column));
  }

  /// In the order of the columns.
  [[nodiscard]] const std::vector<std::string>& texts() const { return texts_; }

  /// 0 if `digits` are none.
  static std::int64_t integer_of(std::string_view digits) {
    std::int64_t number = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    return number;
  }

 private:
  Names names_;
  std::vector<std::string> texts_;
};

using Rows = std::vector<Row>;

/// A braced list of these makes no `std::initializer_list`, which would copy them, and on which
/// GCC 13 crashes inside a `co_await`.
struct Statements : std::vector<Statement> {
  Statements(std::same_as<Statement> auto... statements) {
    (push_back(std::move(statements)), ...);
  }
};

}  // namespace tenter
