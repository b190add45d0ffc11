#pragma once

#include "evidence/verifier.hpp"
#include "store/statement.hpp"

namespace tenter {

/// Writes what `verify_export` reads.
class ExportWriter {
 public:
  /// Its functions throw `ExportRefused` once it has more than `max_bytes`.
  ExportWriter(std::string_view session, std::size_t max_bytes);

  /// Forgets the records so far.
  void restart();

  /// The next rows of the table `records`.
  void add(const Rows& records);
  std::string finish(std::span<const std::string> signatures, const PrivateKey& key);

 private:
  void require_room() const;

  std::string text_;
  std::size_t max_bytes_;
};

}  // namespace tenter
