#include "sqlite/database.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

#include <tenter/io/http.hpp>

#include "store/chain.hpp"

namespace tenter {
namespace {

constexpr int busy_timeout_ms = 30'000;

const char* remedy_for(int code) {
  switch (code) {
    case SQLITE_FULL:
    case SQLITE_IOERR:
      return "check that its disk has free space";
    case SQLITE_BUSY:
      return "another program has kept it locked for 30 s";
    default:
      return "check the permissions of the file and its folder";
  }
}

void give_clock(sqlite3_context* call, int /*count*/, sqlite3_value** /*arguments*/) {
  ::sqlite3_result_int64(call, ticks_of(std::chrono::system_clock::now()));
}

}  // namespace

Query::~Query() {
  ::sqlite3_reset(statement_);
}

bool Query::next() {
  if (!statement_) return false;
  const int code = ::sqlite3_step(statement_);
  if (code != SQLITE_ROW && code != SQLITE_DONE) database_.fail(code);
  return code == SQLITE_ROW;
}

std::int64_t Query::integer(int column) const {
  return ::sqlite3_column_int64(statement_, column);
}

std::string_view Query::text(int column) const {
  const auto* bytes = static_cast<const char*>(::sqlite3_column_blob(statement_, column));
  return {bytes, static_cast<std::size_t>(::sqlite3_column_bytes(statement_, column))};
}

std::string_view Query::name_of(int column) const {
  return sqlite3_column_name(statement_, column);
}

int Query::column(std::string_view name) const {
  for (int column = 0; column < columns(); ++column) {
    if (name_of(column) == name) return column;
  }
  throw std::out_of_range{fmt::format("the result has no column {}", name)};
}

int Query::columns() const {
  return ::sqlite3_column_count(statement_);
}

int Query::parameters() const {
  return ::sqlite3_bind_parameter_count(statement_);
}

void Query::bind(int position, std::int64_t value) {
  ::sqlite3_bind_int64(statement_, position, value);
}

void Query::bind(int position, std::string_view value) {
  const int code = ::sqlite3_bind_text64(statement_, position, value.empty() ? "" : value.data(),
                                         value.size(), SQLITE_STATIC, SQLITE_UTF8);
  if (code != SQLITE_OK) database_.fail(code);
}

void Database::Close::operator()(sqlite3* connection) const {
  ::sqlite3_close(connection);
}

void Database::Close::operator()(sqlite3_stmt* statement) const {
  ::sqlite3_finalize(statement);
}

Database::Database(std::filesystem::path file, Mode mode) : file_{std::move(file)} {
  mode == Mode::write ? open(file_, SQLITE_OPEN_READWRITE) : open_read_only();
  if (mode == Mode::temporary_copy) replace_with_copy();
}

void Database::open(const std::string& name, int flags) {
  sqlite3* connection = nullptr;
  const int code =
      ::sqlite3_open_v2(name.c_str(), &connection, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection);
  if (code != SQLITE_OK) fail(code);
  ::sqlite3_busy_timeout(connection, busy_timeout_ms);
  ::sqlite3_create_function(connection, "clock", 0, SQLITE_UTF8, nullptr, give_clock, nullptr,
                            nullptr);
}

/// SQLite reads a write-ahead log through its index, the file `-shm`, and would create both.
void Database::open_read_only() {
  const bool has_log = exists(std::filesystem::path{file_} += "-wal");
  const bool has_index = exists(std::filesystem::path{file_} += "-shm");
  std::string_view options = "immutable=1";
  if (has_log) options = has_index ? "readonly_shm=1" : "vfs=unix-none";
  open(fmt::format("file:{}?{}", percent_encoded(file_.native()), options),
       SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
  checkpoint_on_close(false);
  // This keeps the index in memory. With that VFS it takes no lock.
  if (has_log && !has_index) run_script("PRAGMA locking_mode = EXCLUSIVE");
}

void Database::replace_with_copy() {
  const auto original = std::move(connection_);
  open("", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
  sqlite3_backup* copying =
      ::sqlite3_backup_init(connection_.get(), "main", original.get(), "main");
  if (!copying) fail(::sqlite3_errcode(connection_.get()));
  const int code = ::sqlite3_backup_step(copying, -1);
  ::sqlite3_backup_finish(copying);
  if (code != SQLITE_DONE) fail(code);
}

Query Database::query(std::string_view sql) {
  auto found = statements_.find(sql);
  if (found == statements_.end()) {
    sqlite3_stmt* statement = nullptr;
    const int code =
        ::sqlite3_prepare_v3(connection_.get(), sql.data(), static_cast<int>(sql.size()),
                             SQLITE_PREPARE_PERSISTENT, &statement, nullptr);
    if (code != SQLITE_OK) fail(code);
    found = statements_.emplace(sql, statement).first;
  }
  return {*this, found->second.get()};
}

void Database::run_script(const std::string& sql) {
  const int code = ::sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr);
  if (code != SQLITE_OK) fail(code);
}

std::int64_t Database::integer(std::string_view sql) {
  Query row = query(sql);
  return row.next() ? row.integer(0) : 0;
}

void Database::roll_back() noexcept {
  ::sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

void Database::empty_log() noexcept {
  constexpr int patience_ms = 200;  // All sessions wait meanwhile.
  ::sqlite3_busy_timeout(connection_.get(), patience_ms);
  ::sqlite3_wal_checkpoint_v2(connection_.get(), nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr,
                              nullptr);
  ::sqlite3_busy_timeout(connection_.get(), busy_timeout_ms);
}

void Database::checkpoint_on_close(bool enabled) {
  ::sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, enabled ? 0 : 1,
                      nullptr);
}

void Database::fail(int code) {
  const std::string detail = ::sqlite3_errmsg(connection_.get());
  // Our statements are fixed, so a plain error means that a table is not as we made it.
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
    fail_as_damaged(detail);
  throw JournalError{
      JournalError::Kind::unusable,
      fmt::format("cannot use the journal {} ({}); {}", file_.string(), detail, remedy_for(code))};
}

void Database::fail_as_damaged(std::string_view detail) {
  std::error_code no_log;
  if (const auto size = file_size(std::filesystem::path{file_} += "-wal", no_log);
      !no_log && size > 0) {
    checkpoint_on_close(false);
  }
  throw JournalError{
      JournalError::Kind::unusable,
      fmt::format(
          "the journal {} is damaged ({}), and was left as it is; restore it from a backup, or "
          "move it away to start a new one",
          file_.string(), detail)};
}

}  // namespace tenter
