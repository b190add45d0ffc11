#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace tenter {

class Database;

/// One execution of a statement. Text that was bound to it must outlive it.
class Query {
 public:
  Query(Database& database, sqlite3_stmt* statement) : database_{database}, statement_{statement} {}
  Query(const Query&) = delete;
  Query& operator=(const Query&) = delete;
  ~Query();

  /// Binds the parameters in order.
  template <class... Values>
  Query& with(const Values&... values) {
    // NOLINTNEXTLINE(misc-const-correctness): unless there are no values
    [[maybe_unused]] int position = 0;
    (bind(++position, values), ...);
    return *this;
  }

  /// Moves to the next row, if there is one.
  bool next();

  [[nodiscard]] std::int64_t integer(int column) const;
  /// Valid until `next`.
  [[nodiscard]] std::string_view text(int column) const;
  /// The same, by the column's name.
  [[nodiscard]] std::int64_t integer(std::string_view name) const { return integer(column(name)); }
  [[nodiscard]] std::string_view text(std::string_view name) const { return text(column(name)); }
  [[nodiscard]] std::string_view name_of(int column) const;
  [[nodiscard]] int columns() const;
  [[nodiscard]] int parameters() const;

  void bind(int position, std::int64_t value);
  void bind(int position, std::string_view value);

 private:
  [[nodiscard]] int column(std::string_view name) const;

  Database& database_;
  sqlite3_stmt* statement_;
};

/// An SQLite connection for one thread at a time. Failures are `JournalError`s of kind `unusable`.
class Database {
 public:
  enum class Mode {
    write,
    /// Writes nothing to the file or beside it.
    read_only,
    /// A copy of a read-only file, which goes when it is closed.
    temporary_copy,
  };

  explicit Database(std::filesystem::path file, Mode mode = Mode::write);

  /// Prepares `sql` once, and reuses it after that. One that is only a comment gives no rows.
  Query query(std::string_view sql);

  template <class... Values>
  void run(std::string_view sql, const Values&... values) {
    query(sql).with(values...).next();
  }

  /// Any number of statements, with no parameters.
  void run_script(const std::string& sql);

  /// The first column of the first row.
  std::int64_t integer(std::string_view sql);

  /// Ends the open transaction, if an error has not done so already.
  void roll_back() noexcept;

  /// Moves the write-ahead log into the file and empties it, unless another process is using it.
  void empty_log() noexcept;

  /// Whether closing moves the write-ahead log into the file.
  void checkpoint_on_close(bool enabled);

  [[nodiscard]] const std::filesystem::path& file() const { return file_; }

  [[noreturn]] void fail(int code);
  [[noreturn]] void fail_as_damaged(std::string_view detail);

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  void open(const std::string& name, int flags);
  void open_read_only();
  void replace_with_copy();

  std::filesystem::path file_;
  std::unique_ptr<sqlite3, Close> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Close>, std::less<>> statements_;
};

}  // namespace tenter
