#include "signing/keys.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>

#include <boost/algorithm/hex.hpp>
#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include <tenter/io/files.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/journal/journal.hpp>

#include "core/private_files.hpp"
#include "text/digest.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;
using Bytes = std::vector<unsigned char>;

constexpr std::size_t key_bytes = 32;
constexpr std::size_t signature_bytes = 64;
constexpr std::size_t mac_bytes = 16;
constexpr std::size_t id_digits = 16;
constexpr std::size_t max_file_bytes = std::size_t{1} << 20U;

/// RFC 8410 gives each half of a key one DER form: a constant, and then its bytes. OpenSSL's own
/// decoders would add their start-up to every run.
struct PemForm {
  std::string_view label;
  std::string_view der_prefix;

  [[nodiscard]] std::string text_of(std::string_view der) const {
    return fmt::format("-----BEGIN {0}-----\n{1}\n-----END {0}-----\n", label, base64(der));
  }

  /// Each key's bytes; or none, if any block is of another kind.
  [[nodiscard]] std::vector<std::string> keys_in(std::string_view pem) const {
    std::vector<std::string> keys;
    std::optional<std::string> block;
    for (std::string_view line : lines_of(pem)) {
      line = trimmed(without_bom(line));
      if (line.starts_with("-----BEGIN ")) {
        if (block || line != fmt::format("-----BEGIN {}-----", label)) return {};
        block.emplace();
      } else if (block && !line.starts_with("-----END ")) {
        *block += line;
      } else if (block) {
        const std::string der = from_base64(*block).value_or("");
        if (!der.starts_with(der_prefix) || der.size() != der_prefix.size() + key_bytes) return {};
        keys.push_back(der.substr(der_prefix.size()));
        block.reset();
      }
    }
    if (block) return {};
    return keys;
  }
};

constexpr PemForm public_form{"PUBLIC KEY", "\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00"sv};
constexpr PemForm private_form{
    "PRIVATE KEY", "\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20"sv};

Bytes bytes_of(std::string_view text) {
  return {text.begin(), text.end()};
}

void require(bool has_worked) {
  if (has_worked) return;
  throw JournalError{JournalError::Kind::unusable,
                     "OpenSSL offers no Ed25519 or SipHash; check its configuration"};
}

std::shared_ptr<EVP_PKEY> key_from(decltype(::EVP_PKEY_new_raw_public_key)& make,
                                   std::string_view bytes) {
  EVP_PKEY* key = make(EVP_PKEY_ED25519, nullptr, bytes_of(bytes).data(), bytes.size());
  require(key != nullptr);
  return {key, ::EVP_PKEY_free};
}

std::string public_half_of(const EVP_PKEY& key) {
  std::array<unsigned char, key_bytes> bytes{};
  std::size_t size = bytes.size();
  require(::EVP_PKEY_get_raw_public_key(&key, bytes.data(), &size) == 1);
  return {bytes.begin(), bytes.end()};
}

auto new_context() {
  return std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)>{::EVP_MD_CTX_new(), ::EVP_MD_CTX_free};
}

std::optional<std::string> read_if_there(const fs::path& file) {
  const Descriptor opened{::open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
  if (!opened && errno == ENOENT) return std::nullopt;
  if (!opened) throw_errno(file.string());
  return opened.read_all(max_file_bytes);
}

/// A power cut leaves all of the file or none. The draft keeps the extension that hides a key.
void write_whole(const fs::path& file, std::string_view text) {
  const fs::path draft = file.parent_path() / ("." + file.filename().string());
  const Descriptor opened = open_private_file(draft, O_TRUNC | O_NOFOLLOW);
  opened.write_all(text);
  if (::fsync(opened.get()) != 0) throw_errno(draft.string());
  fs::rename(draft, file);
  const Descriptor folder{::open(file.parent_path().c_str(), O_RDONLY | O_CLOEXEC)};
  ::fsync(folder.get());
}

/// A state folder may lie in a repository.
void keep_from_git(const fs::path& folder) {
  if (const fs::path file = folder / ".gitignore"; !exists(file)) write_whole(file, "*\n");
}

Descriptor lock_in(const fs::path& folder) {
  Descriptor lock = open_private_file(folder / "lock", O_NOFOLLOW);
  while (::flock(lock.get(), LOCK_EX) != 0) {
    if (errno != EINTR) throw_errno(folder.string());
  }
  return lock;
}

[[noreturn]] void throw_unreachable(const std::system_error& error) {
  throw JournalError{JournalError::Kind::unusable,
                     fmt::format("cannot use the signing key ({}); let this user read and write "
                                 "its folder",
                                 error.what())};
}

}  // namespace

PublicKey::PublicKey(std::string_view bytes)
    : der_{std::string{public_form.der_prefix}.append(bytes)},
      id_{sha256({der_}).substr(0, id_digits)},
      key_{key_from(::EVP_PKEY_new_raw_public_key, bytes)} {}

std::string PublicKey::pem() const {
  return public_form.text_of(der_);
}

bool PublicKey::has_signed(std::string_view message, std::string_view signature) const {
  const std::string bytes = from_base64(signature).value_or("");
  if (base64(bytes) != signature) return false;  // Base64's last digit has bits to spare.
  const auto context = new_context();
  require(context &&
          ::EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key_.get()) == 1);
  return ::EVP_DigestVerify(context.get(), bytes_of(bytes).data(), bytes.size(),
                            bytes_of(message).data(), message.size()) == 1;
}

PublicKeys parse_public_keys(std::string_view pem) {
  PublicKeys keys;
  for (const std::string& bytes : public_form.keys_in(pem)) {
    const PublicKey key{bytes};
    keys.emplace(key.id(), key);
  }
  if (!keys.empty()) return keys;
  throw std::invalid_argument{
      "the key is not an Ed25519 public key in PEM; give what tenter audit --public-key prints"};
}

PrivateKey::PrivateKey(std::string_view bytes)
    : key_{key_from(::EVP_PKEY_new_raw_private_key, bytes)},
      public_key_{public_half_of(*key_)},
      mac_key_{boost::algorithm::unhex(sha256({"tenter-seal/1", bytes})).substr(0, mac_bytes)} {
  const std::shared_ptr<EVP_MAC> algorithm{::EVP_MAC_fetch(nullptr, "SIPHASH", nullptr),
                                           ::EVP_MAC_free};
  if (algorithm) mac_.reset(::EVP_MAC_CTX_new(algorithm.get()), ::EVP_MAC_CTX_free);
  require(mac_ != nullptr);
}

std::string PrivateKey::sign(std::string_view message) const {
  std::array<unsigned char, signature_bytes> signature{};
  std::size_t size = signature.size();
  const auto context = new_context();
  require(context &&
          ::EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key_.get()) == 1 &&
          ::EVP_DigestSign(context.get(), signature.data(), &size, bytes_of(message).data(),
                           message.size()) == 1);
  return base64(std::string{signature.begin(), signature.end()});
}

std::string PrivateKey::mac(std::string_view message) const {
  std::array<unsigned char, mac_bytes> code{};
  std::size_t size = 0;
  // Every commit comes here, so nothing is copied.
  const auto in_place = [](std::string_view text) {
    return reinterpret_cast<const unsigned char*>(text.data());
  };
  const std::scoped_lock lock{mac_mutex_};
  require(::EVP_MAC_init(mac_.get(), in_place(mac_key_), mac_bytes, nullptr) == 1 &&
          ::EVP_MAC_update(mac_.get(), in_place(message), message.size()) == 1 &&
          ::EVP_MAC_final(mac_.get(), code.data(), &size, code.size()) == 1);
  std::string text(2 * mac_bytes, '\0');
  boost::algorithm::hex_lower(code, text.begin());
  return text;
}

fs::path KeyFolder::private_file() const {
  return folder_.empty() ? folder_ : folder_ / fmt::format("private{}", signing_key_extension);
}

bool KeyFolder::is_writable() const {
  fs::path nearest = folder_;
  for (std::error_code unseen; nearest.has_relative_path() && !exists(nearest, unseen);)
    nearest = nearest.parent_path();
  std::error_code unseen;
  return is_directory(nearest, unseen) && ::access(nearest.c_str(), W_OK | X_OK) == 0;
}

std::unique_ptr<const PrivateKey> KeyFolder::load() const try {
  const auto pem = read_if_there(private_file());
  if (!pem) return nullptr;
  const std::vector<std::string> keys = private_form.keys_in(*pem);
  if (keys.size() == 1) return std::make_unique<const PrivateKey>(keys.front());
  throw JournalError{JournalError::Kind::unusable,
                     fmt::format("{} is not an Ed25519 private key in PEM; restore it, or remove "
                                 "it to have a new key made",
                                 private_file().string())};
} catch (const std::system_error& error) {
  throw_unreachable(error);
}

std::unique_ptr<const PrivateKey> KeyFolder::load_or_make() const try {
  if (auto key = load()) return key;
  if (folder_.empty()) {
    throw JournalError{JournalError::Kind::unusable,
                       "there is no folder for the signing key; set TENTER_STATE_DIR or HOME, or "
                       "name one in SigningOptions::key_folder"};
  }
  const Descriptor lock = lock_in(folder_);
  if (auto key = load()) return key;
  keep_from_git(folder_);
  std::array<unsigned char, key_bytes> random{};
  require(::RAND_priv_bytes(random.data(), random.size()) == 1);
  const std::string bytes{random.begin(), random.end()};
  write_whole(private_file(), private_form.text_of(std::string{private_form.der_prefix} + bytes));
  return std::make_unique<const PrivateKey>(bytes);
} catch (const std::system_error& error) {
  throw_unreachable(error);
}

void KeyFolder::publish(const PublicKey& key) const try {
  const fs::path file = folder_ / (key.id() + ".pub");
  // An operator's own key may be in a folder that is read-only.
  if (exists(file) || ::access(folder_.c_str(), W_OK) != 0) return;
  const Descriptor lock = lock_in(folder_);
  keep_from_git(folder_);
  write_whole(file, key.pem());
} catch (const std::system_error& error) {
  throw_unreachable(error);
}

PublicKeys KeyFolder::public_keys() const {
  PublicKeys keys;
  std::error_code unseen;
  for (const fs::path& file : fs::directory_iterator{folder_, unseen}) {
    if (file.extension() != ".pub" || file.filename().native().starts_with('.')) continue;
    try {
      keys.merge(parse_public_keys(read_if_there(file).value_or("")));
    } catch (const std::invalid_argument&) {
      throw JournalError{JournalError::Kind::unusable,
                         fmt::format("{} is not an Ed25519 public key in PEM; restore or remove it",
                                     file.string())};
    } catch (const std::system_error& error) {
      throw_unreachable(error);
    }
  }
  return keys;
}

}  // namespace tenter
