#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <string>

#include <tenter/hooks/hook.hpp>

namespace tenter {

/// One call, in brief.
struct AuditRecord {
  /// ISO 8601 in UTC, with milliseconds.
  std::string timestamp;
  std::string session_id;
  int step = 0;
  std::string tool;
  /// The first 100 code points of the arguments' JSON, and of the result.
  std::string args_preview;
  std::string result_preview;
  Outcome outcome = Outcome::ok;
};

/// As a line of the hook's file has it.
json::object to_json(const AuditRecord& record);

/// The latest audit records, in memory. Use it on the loop's thread.
class AuditLog {
 public:
  explicit AuditLog(std::size_t capacity = 10'000) : capacity_{capacity} {}

  /// At capacity, this drops the oldest.
  void add(AuditRecord record);

  /// Oldest first.
  [[nodiscard]] const std::deque<AuditRecord>& records() const { return records_; }
  /// How many records made way for newer ones.
  [[nodiscard]] std::uint64_t dropped() const { return dropped_; }

 private:
  std::size_t capacity_;
  std::deque<AuditRecord> records_;
  std::uint64_t dropped_ = 0;
};

/// `audit_log`: records every call exactly once, whatever became of it. Register it last, so that
/// it sees what the model sees.
Hook audit_log_hook(std::shared_ptr<AuditLog> log);

/// The same, appending JSON Lines to `file` off the loop. A call's record is written before the
/// call ends. Creates the file, readable by its owner only, or throws `std::system_error`.
Hook audit_log_hook(const std::filesystem::path& file);

}  // namespace tenter
