#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <unordered_map>

#include <tenter/io/files.hpp>

namespace tenter {

/// Who holds which session. A claim is a lock on one byte of a shared file, at the session's key,
/// so any number of claims cost one descriptor, and the kernel ends them when a process dies.
class Claims {
 public:
  /// One that only reads sees the claims of others, and takes none.
  Claims(const std::filesystem::path& file, bool is_read_only);

  /// Returns false if the session is held, by us or by another.
  bool take(const std::string& session, std::int64_t key);
  void release(const std::string& session);
  [[nodiscard]] bool is_held(const std::string& session, std::int64_t key) const;

  /// Waits for, and gives up, the right to set up the journal.
  void begin_setup();
  void end_setup();

 private:
  Descriptor file_;
  std::unordered_map<std::string, std::int64_t> ours_;
};

}  // namespace tenter
