#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include <openssl/types.h>

namespace tenter {

/// An Ed25519 key that checks signatures. Any thread may use it.
class PublicKey {
 public:
  /// From its 32 bytes.
  explicit PublicKey(std::string_view bytes);

  /// The first 16 digits of the SHA-256 of its DER form.
  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] std::string pem() const;
  /// `signature` is in base64.
  [[nodiscard]] bool has_signed(std::string_view message, std::string_view signature) const;

 private:
  std::string der_;
  std::string id_;
  std::shared_ptr<EVP_PKEY> key_;
};

/// By their ids.
using PublicKeys = std::map<std::string, PublicKey, std::less<>>;

/// Throws `std::invalid_argument` unless `pem` has at least one key, and only Ed25519 public keys.
PublicKeys parse_public_keys(std::string_view pem);

/// Any thread may use it.
class PrivateKey {
 public:
  /// From its 32 bytes.
  explicit PrivateKey(std::string_view bytes);

  [[nodiscard]] const PublicKey& public_key() const { return public_key_; }
  [[nodiscard]] const std::string& id() const { return public_key_.id(); }
  /// In base64.
  [[nodiscard]] std::string sign(std::string_view message) const;
  /// A code that only this key can make or check, and that costs far less than a signature.
  [[nodiscard]] std::string mac(std::string_view message) const;

 private:
  std::shared_ptr<EVP_PKEY> key_;
  PublicKey public_key_;
  std::string mac_key_;
  mutable std::mutex mac_mutex_;
  std::shared_ptr<EVP_MAC_CTX> mac_;
};

/// Holds one private key, and the public half of each that it has had. Its functions block, and
/// throw `JournalError`.
class KeyFolder {
 public:
  /// With an empty path it has no key, and can make none.
  explicit KeyFolder(std::filesystem::path folder) : folder_{std::move(folder)} {}

  [[nodiscard]] std::filesystem::path private_file() const;
  /// Whether this user could make a key here.
  [[nodiscard]] bool is_writable() const;
  /// Null if there is none.
  [[nodiscard]] std::unique_ptr<const PrivateKey> load() const;
  /// Of several processes that come at once, one makes the key and all get it.
  [[nodiscard]] std::unique_ptr<const PrivateKey> load_or_make() const;
  /// Keeps `key` among the public keys, so that its signatures outlast its private half.
  void publish(const PublicKey& key) const;
  [[nodiscard]] PublicKeys public_keys() const;

 private:
  std::filesystem::path folder_;
};

}  // namespace tenter
