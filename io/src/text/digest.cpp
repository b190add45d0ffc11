#include "text/digest.hpp"

#include <array>
#include <memory>
#include <stdexcept>
#include <vector>

#include <boost/algorithm/hex.hpp>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

namespace tenter {

namespace {

std::string digest_by(const EVP_MD* algorithm, std::initializer_list<std::string_view> parts) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context{::EVP_MD_CTX_new(),
                                                                   ::EVP_MD_CTX_free};
  if (!context || ::EVP_DigestInit_ex(context.get(), algorithm, nullptr) != 1) {
    throw std::runtime_error{"OpenSSL offers no SHA-1 or SHA-256; check its configuration"};
  }
  for (const std::string_view part : parts)
    ::EVP_DigestUpdate(context.get(), part.data(), part.size());
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  unsigned size = 0;
  ::EVP_DigestFinal_ex(context.get(), digest.data(), &size);
  std::string text(std::size_t{2} * size, '\0');
  boost::algorithm::hex_lower(digest.begin(), digest.begin() + size, text.begin());
  return text;
}

}  // namespace

std::string sha256(std::initializer_list<std::string_view> parts) {
  // Fetching the algorithm costs more than hashing a record does.
  static const EVP_MD* const algorithm = ::EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return digest_by(algorithm, parts);
}

std::string sha1(std::initializer_list<std::string_view> parts) {
  static const EVP_MD* const algorithm = ::EVP_MD_fetch(nullptr, "SHA1", nullptr);
  return digest_by(algorithm, parts);
}

std::string hmac_sha256(std::string_view key, std::string_view text) {
  const std::vector<unsigned char> bytes{text.begin(), text.end()};
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (!::HMAC(::EVP_sha256(), key.data(), static_cast<int>(key.size()), bytes.data(), bytes.size(),
              digest.data(), nullptr))
    throw std::runtime_error{"OpenSSL offers no HMAC with SHA-256; check its configuration"};
  return base64(std::string{digest.begin(), digest.end()});
}

std::string base64(std::string_view text) {
  const std::vector<unsigned char> bytes{text.begin(), text.end()};
  std::vector<unsigned char> encoded(4 * (bytes.size() / 3 + 1) + 1);
  const int size = ::EVP_EncodeBlock(encoded.data(), bytes.data(), static_cast<int>(bytes.size()));
  return {encoded.begin(), encoded.begin() + size};
}

std::optional<std::string> from_base64(std::string_view text) {
  text = text.substr(0, text.find_last_not_of('=') + 1);
  if (text.size() % 4 == 1 || text.find_first_of("= \t\r\n") != std::string_view::npos)
    return std::nullopt;
  std::vector<unsigned char> encoded{text.begin(), text.end()};
  encoded.resize((text.size() + 3) / 4 * 4, '=');
  std::vector<unsigned char> bytes(encoded.size());
  if (::EVP_DecodeBlock(bytes.data(), encoded.data(), static_cast<int>(encoded.size())) < 0)
    return std::nullopt;
  bytes.resize(text.size() * 3 / 4);
  return std::string{bytes.begin(), bytes.end()};
}

}  // namespace tenter
