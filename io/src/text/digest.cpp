#include "text/digest.hpp"

#include <array>
#include <memory>
#include <stdexcept>
#include <vector>

#include <boost/algorithm/hex.hpp>
#include <openssl/evp.h>
#include <openssl/sha.h>

namespace tenter {

std::string sha256(std::initializer_list<std::string_view> parts) {
  // Fetching the algorithm costs more than hashing a record does.
  static const EVP_MD* const algorithm = ::EVP_MD_fetch(nullptr, "SHA256", nullptr);
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context{::EVP_MD_CTX_new(),
                                                                   ::EVP_MD_CTX_free};
  if (!context || ::EVP_DigestInit_ex(context.get(), algorithm, nullptr) != 1) {
    throw std::runtime_error{"OpenSSL offers no SHA-256; check its configuration"};
  }
  for (const std::string_view part : parts)
    ::EVP_DigestUpdate(context.get(), part.data(), part.size());
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  ::EVP_DigestFinal_ex(context.get(), digest.data(), nullptr);

  std::string text(2 * digest.size(), '\0');
  boost::algorithm::hex_lower(digest, text.begin());
  return text;
}

std::string base64(std::string_view text) {
  const std::vector<unsigned char> bytes{text.begin(), text.end()};
  std::vector<unsigned char> encoded(4 * (bytes.size() / 3 + 1) + 1);
  const int size = ::EVP_EncodeBlock(encoded.data(), bytes.data(), static_cast<int>(bytes.size()));
  return {encoded.begin(), encoded.begin() + size};
}

}  // namespace tenter
