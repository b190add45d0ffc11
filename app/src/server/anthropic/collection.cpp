#include "server/anthropic/collection.hpp"

#include <re2/re2.h>

#include <tenter/io/time_text.hpp>

#include "text/json_text.hpp"

namespace tenter::app::anthropic {
namespace {

using namespace std::chrono_literals;

constexpr int max_attempts = 20;
constexpr std::size_t usual_page = 20;
constexpr std::size_t max_page = 1000;
constexpr std::size_t batch_size = 21;
/// What one request reads, however much its filters leave out.
constexpr std::size_t max_documents_read = 2000;
constexpr std::size_t max_bytes_read = std::size_t{8} << 20U;

/// A `page` is `next` or `prev`, and the document beside which it starts.
struct PageStart {
  DocumentCursor cursor;
  bool is_first = true;
  bool goes_back = false;
};

PageStart page_start(const Call& call) {
  static const RE2 form{R"((next|prev)-(\d+)-([\w-]+))"};
  PageStart start;
  DocumentCursor& cursor = start.cursor;
  cursor.is_ascending = is_ascending_asked(call, false);
  if (cursor.is_ascending) cursor.created = 0;
  const std::string page = text_asked(call, "page");
  if (page.empty()) return start;
  std::string way;
  if (!RE2::FullMatch(page, form, &way, &cursor.created, &cursor.id))
    throw std::invalid_argument{"page must be the next_page or prev_page of this same list"};
  start.is_first = false;
  start.goes_back = way == "prev";
  cursor.is_ascending = cursor.is_ascending != start.goes_back;
  return start;
}

std::string page_beside(const DocumentCursor& place, bool goes_back) {
  return fmt::format("{}-{}-{}", goes_back ? "prev" : "next", place.created, place.id);
}

struct Scan {
  json::array items;
  /// Of the first document that was read, and the last that was dealt with.
  std::optional<DocumentCursor> first;
  DocumentCursor last;
  bool has_more = false;
};

Task<Scan> scan(const Documents& documents, DocumentCursor start, std::size_t limit,
                Collection::View view) {
  Scan found{.last = std::move(start)};
  for (std::size_t count = 0, bytes = 0;;) {
    std::vector<Document> batch = co_await documents.list(found.last, batch_size);
    for (Document& document : batch) {
      bytes += document.stored.size();
      found.has_more = ++count > max_documents_read || bytes > max_bytes_read;
      if (found.has_more) co_return found;
      DocumentCursor place{document.created, document.id, found.last.is_ascending};
      auto item = co_await view(std::move(document));
      found.has_more = item && found.items.size() == limit;
      if (found.has_more) co_return found;
      if (item) found.items.emplace_back(std::move(*item));
      if (!found.first) found.first = place;
      found.last = std::move(place);
    }
    if (batch.size() < batch_size) co_return found;
  }
}

}  // namespace

Collection::Collection(const Call& call, std::string_view type)
    : call_{call}, type_{type}, documents_{call.services.agent.journal(), call.key->tenant, type} {}

Task<Document> Collection::get(std::string id, std::int64_t version) const {
  static const RE2 form{R"([\w-]{1,100})"};
  if (!RE2::FullMatch(id, form)) throw_unknown();
  auto found = co_await documents_.find(std::move(id), version);
  if (!found && version > 0)
    throw HttpError{404, fmt::format("there is no such {} with the version {}", type_, version)};
  if (!found) throw_unknown();
  co_return std::move(*found);
}

Task<Document> Collection::create(std::string id, json::object body, std::string session) const {
  const auto now = std::chrono::system_clock::now();
  body.insert({{"id", id}, {"type", type_}, {"created_at", iso_timestamp(now)}});
  if (type_ != "file") body.insert({{"updated_at", iso_timestamp(now)}, {"archived_at", nullptr}});
  const Document document{id, 1, std::move(session), now.time_since_epoch() / 1us, std::move(body)};
  if (co_await documents_.add(document)) co_return document;
  co_return co_await get(std::move(id));
}

Task<Document> Collection::change(std::string id, std::function<void(Document&)> edit) const {
  for (int attempt = 0; attempt < max_attempts; ++attempt) {
    const Document before = co_await get(id);
    Document after = before;
    edit(after);
    if (after.body == before.body) co_return before;
    after.body["updated_at"] = timestamp_now();
    Task<bool> write =
        after.version == before.version ? documents_.replace(after) : documents_.add(after);
    if (co_await std::move(write)) co_return after;
  }
  throw HttpError{409, fmt::format("other requests keep changing the {}; try again", type_), 1s};
}

Task<Document> Collection::archive(std::string id) const {
  return change(std::move(id), [](Document& document) {
    if (!is_archived(document.body)) document.body["archived_at"] = timestamp_now();
  });
}

Task<> Collection::remove(std::string id) const {
  co_await get(id);
  if (!co_await documents_.remove(std::move(id))) throw_unknown();
}

Task<Response> Collection::list(View view) const {
  const PageStart start = page_start(call_);
  const TimeFilter times{call_};
  const bool includes_archived = flag_asked(call_, "include_archived");
  const View filtered = [&](Document document) -> Task<std::optional<json::object>> {
    if (!times.admits(string_in(document.body, "created_at"))) co_return std::nullopt;
    if (is_archived(document.body) && !includes_archived) co_return std::nullopt;
    if (!view) co_return std::move(document.body);
    co_return co_await view(std::move(document));
  };
  Scan found =
      co_await scan(documents_, start.cursor, limit_asked(call_, usual_page, max_page), filtered);

  std::string next;
  std::string previous;
  if (found.has_more) next = page_beside(found.last, start.goes_back);
  if (found.first && !start.is_first) previous = page_beside(*found.first, !start.goes_back);
  if (start.goes_back) {
    std::ranges::reverse(found.items);
    std::swap(next, previous);
  }
  json::object page = page_of(std::move(found.items), next);
  if (type_ == "session")
    page["prev_page"] = previous.empty() ? json::value{} : json::value(previous);
  co_return co_await large_response(std::move(page));
}

void Collection::throw_unknown() const {
  throw HttpError{404, fmt::format("there is no such {0}; list the {0}s to find its id", type_)};
}

}  // namespace tenter::app::anthropic
