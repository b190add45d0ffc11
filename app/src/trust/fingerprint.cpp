#include "trust/fingerprint.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <fstream>
#include <memory>
#include <stdexcept>

#include <fmt/ranges.h>
#include <openssl/evp.h>

namespace tenter::app {
namespace {

class Sha256 {
 public:
  Sha256() { check(context_ ? EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) : 0); }

  void add(std::string_view bytes) {
    check(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
  }

  std::string finish() {
    std::array<unsigned char, 32> digest{};
    check(EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr));
    return fmt::format("{:02x}", fmt::join(digest, ""));
  }

 private:
  static void check(int result) {
    if (result != 1) throw std::runtime_error{"OpenSSL has no SHA-256; check its configuration"};
  }

  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

}  // namespace

std::string digest_of_text(std::string_view text) {
  Sha256 digest;
  digest.add(text);
  return digest.finish();
}

std::string digest_of_file(const std::filesystem::path& file) {
  if (std::error_code error; !is_regular_file(file, error)) return "missing";
  std::ifstream stream{file, std::ios::binary};
  Sha256 digest;
  for (std::array<char, 65'536> buffer; stream;) {
    stream.read(buffer.data(), buffer.size());
    digest.add({buffer.data(), static_cast<std::size_t>(stream.gcount())});
  }
  if (!stream.eof()) return "unreadable";
  // Without that bit a guard cannot start, and so would fail open.
  return digest.finish() + (::access(file.c_str(), X_OK) == 0 ? "+x" : "");
}

const std::string& FileWatch::digest() {
  using namespace std::chrono;
  struct stat status{};
  std::ignore = ::stat(file_.c_str(), &status);
  const auto changed = seconds{status.st_ctim.tv_sec} + nanoseconds{status.st_ctim.tv_nsec};
  std::string stamp = fmt::format("{} {}", status.st_ino, changed.count());
  if (stamp == stamp_) return digest_;
  // A second write within one tick of the file system's clock would leave the same stamp.
  const auto age = system_clock::now().time_since_epoch() - changed;
  stamp_ = age > (status.st_ctim.tv_nsec == 0 ? 2000ms : 20ms) ? std::move(stamp) : "";
  return digest_ = digest_of_file(file_);
}

std::vector<std::string> differences(const Fingerprint& left, const Fingerprint& right) {
  Fingerprint unshared;
  std::ranges::set_symmetric_difference(left, right, std::inserter(unshared, unshared.end()));
  std::vector<std::string> paths;
  for (const auto& [path, digest] : unshared) paths.push_back(path);
  return paths;
}

}  // namespace tenter::app
