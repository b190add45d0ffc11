#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/io/json.hpp>

#include "trust/fingerprint.hpp"

namespace tenter::app {

enum class Role { use, approve, administer };

std::string_view to_string(Role role);
/// These two take any letter case, and throw `UsageError`.
Role role_named(std::string_view name);
std::string tenant_named(std::string_view name);

/// All that is kept of a key.
struct Key {
  /// Recorded as who answered an approval.
  std::string name;
  std::string tenant;
  std::set<Role> roles;
  /// SHA-256 is enough for 160 random bits.
  std::string digest;

  bool operator==(const Key& other) const = default;
};

/// Without its digest.
json::object to_json(const Key& key);

/// Lower-case hexadecimal.
std::string random_hex(std::size_t bytes);
std::string new_secret();

// These block, and throw `UsageError`.
std::vector<Key> read_keys(const std::filesystem::path& file);
/// Lets `change` edit the file's keys, with other writers kept out. A missing file has none.
void change_keys(const std::filesystem::path& file,
                 const std::function<void(std::vector<Key>&)>& change);

/// The keys that a server accepts. Any thread may use it.
class KeyRing {
 public:
  /// Either may be empty. `token` has all roles. Blocks, and throws `UsageError`.
  KeyRing(const std::filesystem::path& file, std::string_view token);

  /// Takes the same time whichever key it is, and however nearly right.
  [[nodiscard]] std::optional<Key> find(std::string_view secret) const;
  [[nodiscard]] bool still_has(const Key& key) const;

  /// Takes the keys anew if their file has changed; for one thread at a time. Blocks. If it throws
  /// `UsageError`, the keys stay as they were.
  void reread();

 private:
  std::filesystem::path file_;
  FileWatch watch_;
  std::string digest_;
  std::vector<Key> built_in_;
  mutable std::shared_mutex mutex_;
  std::vector<Key> keys_;
};

}  // namespace tenter::app
