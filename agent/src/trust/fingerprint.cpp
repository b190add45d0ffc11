#include "trust/fingerprint.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <fstream>

#include <fmt/ranges.h>
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

namespace tenter {
namespace {

/// Not through EVP, whose start-up would be a quarter of all that `tenter hook` takes.
class Sha256 {
 public:
  Sha256() { SHA256_Init(&context_); }

  void add(std::string_view bytes) { SHA256_Update(&context_, bytes.data(), bytes.size()); }

  std::string finish() {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    SHA256_Final(digest.data(), &context_);
    return fmt::format("{:02x}", fmt::join(digest, ""));
  }

 private:
  SHA256_CTX context_{};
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

}  // namespace tenter
