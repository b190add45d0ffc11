#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include <tenter/io/files.hpp>
#include <tenter/tools/mcp.hpp>

namespace tenter::oauth {

/// Tenter, as one authorization server knows it.
struct Client {
  std::string id;
  std::string secret;
  /// `none`, `client_secret_basic` or `client_secret_post`.
  std::string auth_method;
};

/// It holds all that a refresh needs, so no later metadata or setting can redirect its tokens.
struct Login {
  std::string issuer;
  std::string token_endpoint;
  std::string revocation_endpoint;
  std::string resource;
  Client client;
  std::string scope;
  std::string access_token;
  /// Empty if there is none, or it has been refused.
  std::string refresh_token;
  /// Shortly before the access token expires, in seconds since 1970. 0: unknown.
  std::int64_t refresh_at = 0;
};

/// Where one owner's login to one server is stored. The server's name and its whole URL are part
/// of the file's name, so a server that only takes the name of another finds nothing.
class LoginFile {
 public:
  LoginFile(const McpServerSpec& spec, const McpOptions& options);

  /// Nothing if there is none, or it is damaged.
  [[nodiscard]] Task<std::optional<Login>> load() const;

  /// Keeps other processes from changing it, for as long as the descriptor is open. Throws if one
  /// of them holds on for longer than a refresh can take.
  [[nodiscard]] Task<Descriptor> lock() const;
  /// These need the lock. A reader gets the whole of the old login or of the new.
  [[nodiscard]] Task<> save(const Login& login) const;
  [[nodiscard]] Task<> remove() const;

 private:
  std::filesystem::path file_;
};

}  // namespace tenter::oauth
