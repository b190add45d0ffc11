#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "signing/keys.hpp"

namespace tenter {

/// Where each session of a journal, or of one tenant, stood at some time.
struct AuditCheckpoint {
  struct Entry {
    std::int64_t length = 0;
    std::string head;
    /// To its last signed statement, or `no_value`.
    std::string link;
  };

  /// Throws `JournalError` unless `text` is a checkpoint that one of `keys` has signed.
  static AuditCheckpoint parse(std::string_view text, const PublicKeys& keys);
  [[nodiscard]] std::string signed_text(const PrivateKey& key) const;

  std::string time;
  std::optional<std::string> tenant;
  std::map<std::string, Entry> sessions;
};

}  // namespace tenter
