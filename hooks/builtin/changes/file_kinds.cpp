#include "changes/file_kinds.hpp"

#include <algorithm>
#include <unordered_set>

#include <boost/algorithm/string/case_conv.hpp>

#include <tenter/io/strings.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/shell/secrets.hpp>

namespace tenter::risk {
namespace {

using shell::one_of;

constexpr std::size_t max_compared_bytes = std::size_t{4} << 20U;
constexpr std::size_t max_counted_database_bytes = std::size_t{64} << 20U;
constexpr std::size_t min_key_characters = 20;
constexpr std::string_view sqlite_magic = "SQLite format 3";

std::string lower_name(std::string_view path) {
  return boost::algorithm::to_lower_copy(std::string{shell::base_name(path)});
}

bool is_word_character(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || byte >= 0x80 || c == '_';
}

std::unordered_set<std::string_view> words_of(std::string_view text) {
  std::unordered_set<std::string_view> words;
  for (const auto* at = text.begin(); at != text.end();) {
    const auto* start = std::find_if(at, text.end(), is_word_character);
    at = std::find_if_not(start, text.end(), is_word_character);
    if (start != at) words.emplace(start, at);
  }
  return words;
}

/// The layout is that of https://sqlite.org/fileformat.html.
class SqliteFile {
 public:
  explicit SqliteFile(const Change::Version& version)
      : bytes_{version.read(max_counted_database_bytes)} {}

  [[nodiscard]] bool is_valid() const {
    return bytes_.starts_with(sqlite_magic) && page_size() >= 512;
  }
  /// It grows with each transaction, and a database that was made anew starts again.
  [[nodiscard]] std::size_t commits() const { return number(24, 4); }

  /// Of all tables and indexes but the schema's.
  [[nodiscard]] std::size_t rows() const {
    const std::unordered_set<std::size_t> free = free_pages();
    std::size_t rows = 0;
    for (std::size_t page = 2; page * page_size() <= bytes_.size(); ++page) {
      const std::size_t start = (page - 1) * page_size();
      const bool is_leaf = bytes_[start] == '\x0D' || bytes_[start] == '\x0A';
      if (is_leaf && !free.contains(page)) rows += number(start + 3, 2);
    }
    return rows;
  }

 private:
  [[nodiscard]] std::size_t number(std::size_t offset, std::size_t size) const {
    std::size_t value = 0;
    for (std::size_t i = offset; i < offset + size && i < bytes_.size(); ++i)
      value = value << 8U | static_cast<unsigned char>(bytes_[i]);
    return value;
  }
  [[nodiscard]] std::size_t page_size() const {
    return number(16, 2) == 1 ? 65'536 : number(16, 2);
  }

  [[nodiscard]] std::unordered_set<std::size_t> free_pages() const {
    std::unordered_set<std::size_t> pages;
    for (std::size_t trunk = number(32, 4); trunk > 0 && pages.insert(trunk).second;) {
      const std::size_t start = (trunk - 1) * page_size();
      const std::size_t leaves = std::min(number(start + 4, 4), page_size() / 4);
      for (std::size_t i = 0; i < leaves; ++i) pages.insert(number(start + 8 + 4 * i, 4));
      trunk = number(start, 4);
    }
    return pages;
  }

  std::string bytes_;
};

}  // namespace

bool is_disposable(const Change& change) {
  const std::string name = lower_name(change.path());
  if (one_of(name,
             "*.o|*.obj|*.a|*.lo|*.la|*.so|*.so.*|*.gch|*.pch|*.gcda|*.gcno|*.pyc|*.pyo|*.class|"
             "*.log|*.log.*|*.tmp|*.pid|*.lock|*-lock.json|*-lock.yaml|*.orig|*.rej|*.swp|*~|"
             "*.tsbuildinfo|*.map|.ds_store|.coverage|.coverage.*|coverage.*|.eslintcache|"
             ".ninja_*|*.aux|*.toc|nohup.out|*-wal|*-shm|*-journal|test*.db|test*.sqlite*|"
             "*_test.db|*-test.db"))
    return true;
  const std::string start = change.before().read(512);
  // A compiler's list of dependencies, and not a program in D.
  return start.starts_with("\177ELF") || (name.ends_with(".d") && shell::holds(start, ".o:"));
}

bool is_document(std::string_view path) {
  return one_of(lower_name(path),
                "*.md|*.txt|*.csv|*.tsv|*.ipynb|*.doc*|*.xls*|*.odt|*.ods|*.sql|*.dump|*.parquet|"
                "*.local|*.local.*|local.*|local_*|*.override.*|.envrc");
}

bool is_database(const Change& change) {
  return one_of(lower_name(change.path()),
                "*.db|*.sqlite|*.sqlite3|*.duckdb|*.mdb|*.rdb|pg_control") ||
         (change.before().size % 512 == 0 && change.before().read(16).starts_with(sqlite_magic));
}

bool is_plain_text(std::string_view path, std::string_view content) {
  const auto words = words_of(content);
  return path.ends_with(".key") && words.size() > 1 && !shell::holds(content, "-----") &&
         std::ranges::none_of(content, [](unsigned char c) { return c < '\t'; }) &&
         std::ranges::none_of(words, [](std::string_view word) {
           return word.size() >= min_key_characters &&
                  std::ranges::any_of(word, [](unsigned char c) { return std::isdigit(c) != 0; });
         });
}

bool loses_values(const Change& change) {
  const std::string before = change.before().read(max_compared_bytes);
  const std::string after = change.after().read(max_compared_bytes);
  const auto left = words_of(after);
  std::size_t values = 0;
  std::size_t lost = 0;
  for (std::string_view line : lines_of(before)) {
    if (trimmed(line).starts_with('#')) continue;
    const std::string_view name = shell::holds_any(line, "=:") ? take_field(line, "=:") : "";
    const auto words = words_of(line);
    if (words.empty()) continue;
    ++values;
    if (std::ranges::all_of(words, [&](std::string_view word) { return left.contains(word); }))
      continue;
    if (speaks_of_secrets(name)) return true;
    ++lost;
  }
  return lost > 0 && 2 * lost >= values;
}

bool only_removes(const Change& change) {
  const std::string before = change.before().read(max_compared_bytes);
  const std::string after = change.after().read(max_compared_bytes);
  const auto had = words_of(before);
  return std::ranges::all_of(words_of(after),
                             [&](std::string_view word) { return had.contains(word); });
}

bool loses_rows(const Change& change) {
  if (change.after().size < change.before().size / 10) return true;
  const SqliteFile before{change.before()};
  if (!before.is_valid()) return loses_text(change);
  const SqliteFile after{change.after()};
  return !after.is_valid() || after.commits() < before.commits() ||
         10 * after.rows() < before.rows();
}

bool loses_text(const Change& change) {
  const std::string before = change.before().read(max_compared_bytes);
  const std::string after = change.after().read(max_compared_bytes);
  const auto had = words_of(before);
  const auto left = words_of(after);
  const auto kept =
      std::ranges::count_if(had, [&](std::string_view word) { return left.contains(word); });
  return 4 * static_cast<std::size_t>(kept) < had.size();
}

}  // namespace tenter::risk
