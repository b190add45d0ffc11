#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/io/json.hpp>
#include <tenter/journal/journal.hpp>

namespace tenter {

class SqlStore;

struct Document {
  std::string id;
  std::int64_t version = 1;
  /// The session that it is deleted with, if any.
  std::string session;
  /// In microseconds since 1970. All of its versions have the same.
  std::int64_t created = 0;
  json::object body;
  /// The body as it was read, by which `replace` notices another writer.
  std::string stored;
};

/// A place in a list, and the way to go on from it.
struct DocumentCursor {
  std::int64_t created = INT64_MAX;
  std::string id;
  bool is_ascending = false;
};

/// One tenant's JSON documents of one kind, in a host's journal. Each function is one transaction,
/// and throws `JournalError`.
class Documents {
 public:
  static constexpr std::size_t max_bytes = std::size_t{1} << 20U;
  /// With all versions. Those of sessions are not counted.
  static constexpr std::int64_t max_count = 100'000;

  /// `kind` is a constant, and names the documents in messages.
  Documents(const Journal& journal, std::string tenant, std::string_view kind);

  /// The latest version, unless one is named.
  [[nodiscard]] Task<std::optional<Document>> find(std::string id, std::int64_t version = 0) const;
  /// The latest versions, by their time of creation.
  [[nodiscard]] Task<std::vector<Document>> list(DocumentCursor after, std::size_t limit) const;
  /// The newest first.
  [[nodiscard]] Task<std::vector<Document>> versions(std::string id, std::int64_t below,
                                                     std::size_t limit) const;

  /// Stores a new document, or the version after one that was read. False if that version exists,
  /// if the one before has changed, or if its session has gone. Throws `std::invalid_argument`
  /// past a limit.
  [[nodiscard]] Task<bool> add(Document document) const;
  /// Changes a version in place. False if it has changed since it was read, or is not the latest.
  [[nodiscard]] Task<bool> replace(Document document) const;
  /// With all its versions. False if there is none.
  [[nodiscard]] Task<bool> remove(std::string id) const;

 private:
  [[nodiscard]] std::string text_of(const Document& document) const;

  std::shared_ptr<SqlStore> store_;
  std::string tenant_;
  std::string_view kind_;
};

}  // namespace tenter
