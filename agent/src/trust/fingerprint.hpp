#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

// All of this blocks.
namespace tenter {

/// The digests of some files, by their paths in the workspace.
using Fingerprint = std::map<std::string, std::string>;

/// SHA-256, in hexadecimal.
std::string digest_of_text(std::string_view text);

/// Of its content and of whether it is executable; or a word that says why there is none.
std::string digest_of_file(const std::filesystem::path& file);

/// One file's digest, kept up to date.
class FileWatch {
 public:
  explicit FileWatch(std::filesystem::path file) : file_{std::move(file)} {}

  /// As `digest_of_file`, which it calls only if the file's times give cause.
  const std::string& digest();

 private:
  std::filesystem::path file_;
  std::string stamp_;
  std::string digest_;
};

/// The paths that only one side has, or whose digests differ.
std::vector<std::string> differences(const Fingerprint& left, const Fingerprint& right);

}  // namespace tenter
