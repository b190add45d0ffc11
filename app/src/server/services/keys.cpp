#include "server/services/keys.hpp"

#include <dirent.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <mutex>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <re2/re2.h>

#include "input/field.hpp"
#include "input/json_file.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_file_bytes = std::size_t{4} << 20U;
constexpr std::array<std::string_view, 3> role_names{"use", "approve", "administer"};

Key read_key(const Field& entry) {
  static const RE2 is_digest{"[0-9a-f]{64}"};
  entry.allow_only({"name", "tenant", "roles", "sha256"});
  const Field tenant = entry.at("tenant");
  const std::string tenant_name = tenant.text();
  Key key{.name = entry.at("name").text(),
          .tenant = tenant.checked([&] { return tenant_named(tenant_name); }),
          .digest = boost::to_lower_copy(entry.at("sha256").text())};
  for (const Field& role : entry.at("roles").items()) {
    const std::string name = role.text();
    key.roles.insert(role.checked([&] { return role_named(name); }));
  }
  if (!RE2::FullMatch(key.digest, is_digest))
    entry.at("sha256").reject("this must be a key's SHA-256; make keys with tenter keys create");
  return key;
}

[[noreturn]] void fail_to_write(const fs::path& file, int error = errno) {
  throw UsageError{fmt::format("cannot write {} ({}); check its folder", file.string(),
                               std::generic_category().message(error))};
}

/// A server may read the file at any moment, and under another account.
void replace_file(const fs::path& file, const std::string& text) {
  std::string draft = file.native() + ".XXXXXX";
  const int descriptor = ::mkstemp(draft.data());
  if (descriptor < 0) fail_to_write(file);
  if (struct stat before{}; ::stat(file.c_str(), &before) == 0) {
    std::ignore = ::fchown(descriptor, before.st_uid, before.st_gid);
    ::fchmod(descriptor, before.st_mode & ALLPERMS);
  }
  // Unlike write, it goes on after a short one, and so learns that the disk is full.
  const bool written = ::dprintf(descriptor, "%s", text.c_str()) >= 0 && ::fsync(descriptor) == 0 &&
                       ::rename(draft.c_str(), file.c_str()) == 0;
  const int error = errno;
  ::close(descriptor);
  if (written) return;
  ::unlink(draft.c_str());
  fail_to_write(file, error);
}

}  // namespace

std::string_view to_string(Role role) {
  return role_names.at(static_cast<std::size_t>(role));
}

Role role_named(std::string_view name) {
  const auto* found = std::ranges::find(role_names, boost::to_lower_copy(std::string{name}));
  if (found != role_names.end()) return static_cast<Role>(found - role_names.begin());
  throw UsageError{fmt::format("\"{}\" is not a role; write use, approve or administer", name)};
}

std::string tenant_named(std::string_view name) {
  static const RE2 is_tenant{"[a-z0-9][a-z0-9._-]{0,63}"};
  std::string tenant = boost::to_lower_copy(std::string{name});
  if (RE2::FullMatch(tenant, is_tenant)) return tenant;
  throw UsageError{fmt::format(
      "\"{}\" cannot name a tenant's folder; write up to 64 letters, digits, dots, - and _", name)};
}

json::object to_json(const Key& key) {
  json::array roles;
  for (const Role role : key.roles) roles.emplace_back(to_string(role));
  return {{"name", key.name}, {"tenant", key.tenant}, {"roles", std::move(roles)}};
}

std::string random_hex(std::size_t bytes) {
  std::vector<unsigned char> random(bytes);
  if (RAND_bytes(random.data(), static_cast<int>(bytes)) != 1)
    throw std::runtime_error{"the system gives no random numbers"};
  return fmt::format("{:02x}", fmt::join(random, ""));
}

std::string new_secret() {
  return "tenter_" + random_hex(20);
}

std::vector<Key> read_keys(const fs::path& file) {
  const json::value document = read_json_file(file, max_file_bytes);
  std::vector<Key> keys;
  if (document.is_null()) return keys;
  const Field root{document, file.native()};
  root.allow_only({"keys"});
  std::set<std::string> digests;
  for (const Field& entry : root.at("keys").items()) {
    if (!digests.insert(keys.emplace_back(read_key(entry)).digest).second)
      entry.reject("this key is listed twice; keep one entry");
  }
  return keys;
}

void change_keys(const fs::path& file, const std::function<void(std::vector<Key>&)>& change) {
  const fs::path real = weakly_canonical(absolute(file));
  const std::unique_ptr<DIR, int (*)(DIR*)> folder{::opendir(real.parent_path().c_str()),
                                                   ::closedir};
  if (!folder || ::flock(::dirfd(folder.get()), LOCK_EX) != 0) fail_to_write(file);
  std::vector<Key> keys = exists(real) ? read_keys(file) : std::vector<Key>{};
  change(keys);
  std::vector<std::string> lines;
  for (const Key& key : keys) {
    json::object entry = to_json(key);
    entry["sha256"] = key.digest;
    lines.push_back("\n  " + json::serialize(entry));
  }
  const std::string text = fmt::format("{{\"keys\": [{}\n]}}\n", fmt::join(lines, ","));
  if (text.size() > max_file_bytes)
    throw UsageError{fmt::format("{} would be over 4 MiB; revoke some keys", file.string())};
  replace_file(real, text);
}

KeyRing::KeyRing(const fs::path& file, std::string_view token) : file_{file}, watch_{file} {
  using enum Role;
  if (!token.empty())
    built_in_.push_back({"operator", "default", {use, approve, administer}, digest_of_text(token)});
  keys_ = built_in_;
  reread();
}

std::optional<Key> KeyRing::find(std::string_view secret) const {
  const std::string digest = digest_of_text(secret);
  const std::shared_lock lock{mutex_};
  const Key* found = nullptr;
  for (const Key& key : keys_) {
    if (CRYPTO_memcmp(key.digest.data(), digest.data(), digest.size()) == 0) found = &key;
  }
  return found ? std::optional{*found} : std::nullopt;
}

bool KeyRing::still_has(const Key& key) const {
  const std::shared_lock lock{mutex_};
  return std::ranges::find(keys_, key) != keys_.end();
}

void KeyRing::reread() {
  if (file_.empty()) return;
  if (const std::string& now = watch_.digest(); std::exchange(digest_, now) == now) return;
  std::vector<Key> keys = read_keys(file_);
  keys.insert(keys.end(), built_in_.begin(), built_in_.end());
  const std::scoped_lock lock{mutex_};
  keys_ = std::move(keys);
}

}  // namespace tenter::app
