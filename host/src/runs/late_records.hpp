#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "records/record.hpp"

namespace tenter {

/// What hooks that ran in the background have recorded after their sessions left memory, until it
/// is stored.
class LateRecords {
 public:
  static constexpr std::size_t max_per_session = 1024;

  void add(const std::string& session, Record record) {
    std::vector<Record>& records = records_[session];
    if (records.size() < max_per_session) records.push_back(std::move(record));
    if (records.size() == 1 && on_first) on_first(session);
  }

  [[nodiscard]] bool has(const std::string& session) const { return records_.contains(session); }

  std::vector<Record> take(const std::string& session) {
    auto found = records_.extract(session);
    return found ? std::move(found.mapped()) : std::vector<Record>{};
  }

  /// For records that could not be stored. They come before any that were added since.
  void put_back(const std::string& session, const std::vector<Record>& taken) {
    std::vector<Record>& records = records_[session];
    records.insert(records.begin(), taken.begin(), taken.end());
  }

  /// Called when a session that had none gets one.
  std::function<void(const std::string& session)> on_first;

 private:
  std::map<std::string, std::vector<Record>> records_;
};

}  // namespace tenter
