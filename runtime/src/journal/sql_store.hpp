#pragma once

#include <charconv>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "journal/store.hpp"

namespace tenter {

struct Statement {
  using Value = std::variant<std::int64_t, std::string>;

  template <class... Values>
  explicit Statement(std::string_view text, Values... given)
      : sql{text}, values{value_of(std::move(given))...} {}

  /// A constant. Its parameters are `?1`, `?2` and so on.
  std::string_view sql;
  std::vector<Value> values;

 private:
  static Value value_of(std::integral auto number) { return static_cast<std::int64_t>(number); }
  static Value value_of(std::string text) { return text; }
  static Value value_of(std::string_view text) { return std::string{text}; }
};

/// Each column as text; NULL is empty.
struct Row {
  std::vector<std::string> texts;

  [[nodiscard]] std::int64_t integer(std::size_t column) const {
    const std::string& text = texts.at(column);
    std::int64_t number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number);
    return number;
  }
};

using Rows = std::vector<Row>;
using Statements = std::vector<Statement>;

/// A store in a database, where a host can keep tables of its own and change them together with
/// the records. Each function is one transaction, and gives the rows of each statement.
class SqlStore : public JournalStore {
 public:
  virtual Task<std::vector<Rows>> query(Statements statements) = 0;
  virtual Task<std::vector<Rows>> execute(Statements statements) = 0;
  /// `append`, and then `statements`.
  virtual Task<std::vector<Rows>> append_with(std::string session, std::int64_t expected,
                                              std::span<const Record> records,
                                              Statements statements) = 0;
  /// Shuts out a second host, until it is released or its process dies.
  virtual Task<> claim_hosting() = 0;
  virtual void release_hosting() = 0;
};

}  // namespace tenter
