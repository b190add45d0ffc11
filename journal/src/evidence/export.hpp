#pragma once

#include "evidence/verifier.hpp"
#include "store/statement.hpp"

namespace tenter {

/// Writes what `verify_export` reads.
class ExportWriter {
 public:
  explicit ExportWriter(std::string_view session);

  /// The next rows of the table `records`.
  void add(const Rows& records);
  std::string finish(std::span<const std::string> signatures, const PrivateKey& key);

 private:
  std::string text_;
};

}  // namespace tenter
