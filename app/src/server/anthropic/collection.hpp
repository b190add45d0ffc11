#pragma once

#include <functional>

#include "server/anthropic/protocol.hpp"
#include "tables/documents.hpp"

namespace tenter::app::anthropic {

/// A tenant's agents, environments, sessions or files, with the errors and pages of this API. It
/// must outlive its tasks, and the call must outlive it.
class Collection {
 public:
  /// Gives what a list shows of a document, or nothing to leave it out.
  using View = std::function<Task<std::optional<json::object>>(Document)>;

  /// `type` is a constant.
  Collection(const Call& call, std::string_view type);

  [[nodiscard]] const Documents& documents() const { return documents_; }

  /// Throws 404.
  [[nodiscard]] Task<Document> get(std::string id, std::int64_t version = 0) const;
  /// Adds `id`, `type` and `created_at` to `body`. If the id is taken, which a repeated request
  /// finds, it gives what is there.
  [[nodiscard]] Task<Document> create(std::string id, json::object body,
                                      std::string session = {}) const;
  /// Stores what `edit` makes of the latest version, with a new `updated_at`, unless the body is
  /// the same. `edit` may raise the version by one, and runs again if another writer came first.
  [[nodiscard]] Task<Document> change(std::string id, std::function<void(Document&)> edit) const;
  [[nodiscard]] Task<Document> archive(std::string id) const;
  [[nodiscard]] Task<> remove(std::string id) const;

  /// Obeys `limit`, `page`, `order`, `include_archived` and the filters on `created_at`. A page may
  /// be short, or even empty, before the last.
  [[nodiscard]] Task<Response> list(View view = {}) const;

 private:
  [[noreturn]] void throw_unknown() const;

  const Call& call_;
  std::string_view type_;
  Documents documents_;
};

}  // namespace tenter::app::anthropic
