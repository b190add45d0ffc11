#include "store/memory_store.hpp"

#include <algorithm>
#include <map>

namespace tenter {
namespace {

/// Its records share their messages with the sessions' histories, so it holds no second copy.
class MemoryStore final : public JournalStore {
 public:
  explicit MemoryStore(std::filesystem::path signing_key_file = {})
      : signing_key_file_{std::move(signing_key_file)} {}

  [[nodiscard]] std::filesystem::path signing_key_file() const override {
    return signing_key_file_;
  }

  Task<> append(std::string session, std::int64_t expected, std::vector<Record> records) override {
    if (expected == 0)
      sessions_.try_emplace(session, Entry{.summary = {.session_id = session}, .claimed = true});
    Entry& entry = find(session);
    if (entry.length() != expected) throw_busy(session);
    for (Record& record : records) entry.add(std::move(record));
    co_return;
  }

  Task<StoredSession> read(std::string session) override {
    const Entry& entry = find(session);
    co_return StoredSession{
        .records = entry.records, .length = entry.length(), .claimed = entry.claimed};
  }

  Task<std::vector<SessionSummary>> list(SessionQuery query) override {
    std::vector<SessionSummary> found;
    for (const auto& [id, entry] : sessions_) {
      if (!matches(entry.summary, query)) continue;
      SessionSummary& summary = found.emplace_back(entry.summary);
      if (summary.status == running_status && !entry.claimed) summary.status = interrupted_status;
    }
    std::ranges::sort(found, std::greater{}, &SessionSummary::updated);
    found.resize(std::min(found.size(), query.limit));
    co_return found;
  }

  Task<> claim(std::string session) override {
    if (std::exchange(find(session).claimed, true)) throw_busy(session);
    co_return;
  }

  void release(const std::string& session) override {
    if (const auto found = sessions_.find(session); found != sessions_.end())
      found->second.claimed = false;
  }

  Task<> erase(std::string session) override {
    Entry& entry = find(session);
    if (entry.claimed) throw_busy(session);
    if (entry.summary.status == deleted_status) co_return;
    entry.erased = entry.length();
    entry.records = std::vector<Record>{};
    entry.add({record::Deleted{}});
  }

 private:
  struct Entry {
    SessionSummary summary;
    std::vector<Record> records;
    std::int64_t erased = 0;
    bool claimed = false;

    [[nodiscard]] std::int64_t length() const { return erased + std::ssize(records); }

    void add(Record record) {
      summarise(record, summary);
      records.push_back(std::move(record));
    }
  };

  static bool matches(const SessionSummary& summary, const SessionQuery& query) {
    return (query.session_id.empty() || summary.session_id == query.session_id) &&
           (query.workspace.empty() || summary.workspace == query.workspace.native()) &&
           (!query.updated_before || summary.updated < *query.updated_before) &&
           (query.include_deleted || summary.status != deleted_status);
  }

  Entry& find(const std::string& session) {
    const auto found = sessions_.find(session);
    if (found == sessions_.end()) throw_not_found(session);
    return found->second;
  }

  std::map<std::string, Entry> sessions_;
  std::filesystem::path signing_key_file_;
};

}  // namespace

Journal dry_run_journal(std::filesystem::path signing_key_file) {
  return JournalStore::as_journal(std::make_shared<MemoryStore>(std::move(signing_key_file)));
}

Journal Journal::in_memory() {
  return Journal{std::make_shared<MemoryStore>()};
}

}  // namespace tenter
