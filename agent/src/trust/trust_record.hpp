#pragma once

#include <optional>

#include "trust/fingerprint.hpp"

namespace tenter {

/// What `tenter trust` last saw of one folder. It is kept in the state folder.
class TrustRecord {
 public:
  TrustRecord(const std::filesystem::path& state_folder, std::filesystem::path workspace);

  /// Nothing if the workspace was never trusted. Throws `UsageError` if the record is damaged.
  [[nodiscard]] std::optional<Fingerprint> load() const;
  void save(const Fingerprint& files) const;
  /// Returns whether there was one.
  [[nodiscard]] bool remove() const;

  [[nodiscard]] const std::filesystem::path& file() const { return file_; }

 private:
  std::filesystem::path workspace_;
  std::filesystem::path file_;
};

}  // namespace tenter
