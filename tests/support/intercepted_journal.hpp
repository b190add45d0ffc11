#pragma once

#include <functional>

#include "store/store.hpp"

namespace tenter::test {

/// A real journal with a function that is called just before and just after each commit.
class InterceptedStore final : public JournalStore {
 public:
  static Journal around(const Journal& inner, std::function<void()> at_each_edge) {
    return as_journal(std::make_shared<InterceptedStore>(of(inner), std::move(at_each_edge)));
  }

  InterceptedStore(std::shared_ptr<JournalStore> inner, std::function<void()> at_each_edge)
      : inner_{std::move(inner)}, at_each_edge_{std::move(at_each_edge)} {}

  Task<> append(std::string session, std::int64_t expected, std::vector<Record> records) override {
    at_each_edge_();
    if (on_records) on_records(records);
    co_await inner_->append(session, expected, std::move(records));
    at_each_edge_();
  }

  Task<StoredSession> read(std::string session) override { return inner_->read(session); }
  Task<std::vector<SessionSummary>> list(SessionQuery query) override {
    return inner_->list(query);
  }
  Task<> claim(std::string session) override { return inner_->claim(session); }
  void release(const std::string& session) override { inner_->release(session); }
  Task<> erase(std::string session) override { return inner_->erase(session); }

  std::function<void(std::span<const Record>)> on_records;

 private:
  std::shared_ptr<JournalStore> inner_;
  std::function<void()> at_each_edge_;
};

}  // namespace tenter::test
