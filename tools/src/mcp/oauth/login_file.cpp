#include "mcp/oauth/login_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <fmt/format.h>

#include <tenter/io/blocking.hpp>

#include "async/clock.hpp"
#include "core/private_files.hpp"
#include "http/url.hpp"
#include "mcp/oauth/requests.hpp"
#include "posix/regular_file.hpp"
#include "text/digest.hpp"
#include "text/json_text.hpp"

namespace tenter::oauth {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t file_format = 1;
constexpr std::size_t max_file_bytes = std::size_t{1} << 20U;
constexpr Duration lock_patience = 3 * request_timeout;
constexpr Duration lock_pause = std::chrono::milliseconds{20};

std::string key_of(const McpServerSpec& spec, const McpOptions& options) {
  const Url url = Url::parse(spec.url, "its url");
  return sha256({sha256({options.tenant}), sha256({spec.name}), url.secure ? "https://" : "http://",
                 url.host_and_port(), url.target()});
}

/// Calls `visit` with the stored name of each text.
void for_each_text(auto& login, const auto& visit) {
  visit("issuer", login.issuer);
  visit("token_endpoint", login.token_endpoint);
  visit("revocation_endpoint", login.revocation_endpoint);
  visit("resource", login.resource);
  visit("client_id", login.client.id);
  visit("client_secret", login.client.secret);
  visit("auth_method", login.client.auth_method);
  visit("scope", login.scope);
  visit("access_token", login.access_token);
  visit("refresh_token", login.refresh_token);
}

std::optional<Login> read_login(const fs::path& file) {
  const auto stored = parse_object(read_regular_file(file, max_file_bytes));
  if (!stored || integer_in(*stored, "format") != file_format) return std::nullopt;
  Login login{.refresh_at = integer_in(*stored, "refresh_at").value_or(0)};
  for_each_text(login, [&](const char* key, std::string& text) { text = string_in(*stored, key); });
  return login;
}

fs::path draft_of(fs::path file) {
  return file.replace_extension(fmt::format(".new{}", login_file_extension));
}

void write_login(const fs::path& file, const Login& login) {
  json::object stored{{"format", file_format}, {"refresh_at", login.refresh_at}};
  for_each_text(login, [&](const char* key, const std::string& text) { stored[key] = text; });
  const std::string text = json::serialize(stored) + '\n';

  const fs::path draft = draft_of(file);
  const Descriptor opened = open_private_file(draft, O_TRUNC | O_NOFOLLOW);
  std::string_view rest = text;
  opened.write_all(rest);
  if (::fsync(opened.get()) != 0) throw_errno(draft.string());
  fs::rename(draft, file);
}

}  // namespace

LoginFile::LoginFile(const McpServerSpec& spec, const McpOptions& options)
    : file_{absolute(options.state_folder) / "logins" /
            key_of(spec, options).append(login_file_extension)} {}

Task<std::optional<Login>> LoginFile::load() const {
  return blocking([this] { return read_login(file_); });
}

Task<Descriptor> LoginFile::lock() const {
  const fs::path path = fs::path{file_}.replace_extension(".lock");
  const Deadline deadline = deadline_after(lock_patience);
  Descriptor opened = co_await blocking([&] { return open_private_file(path, O_NOFOLLOW); });
  const auto try_lock = [&] {
    if (::flock(opened.get(), LOCK_EX | LOCK_NB) == 0) return true;
    if (errno != EWOULDBLOCK && errno != EINTR) throw_errno(path.string());
    return false;
  };
  while (!co_await blocking(try_lock)) {
    if (Clock::now() >= deadline)
      throw std::runtime_error{path.string() + " stays locked; end the process that holds it"};
    co_await sleep_for(lock_pause);
  }
  co_return opened;
}

Task<> LoginFile::save(const Login& login) const {
  return blocking([this, &login] { write_login(file_, login); });
}

Task<> LoginFile::remove() const {
  return blocking([this] {
    fs::remove(draft_of(file_));
    fs::remove(file_);
  });
}

}  // namespace tenter::oauth
