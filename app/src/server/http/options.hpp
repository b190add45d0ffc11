#pragma once

#include <cstddef>
#include <string>

namespace tenter::app {

struct HttpLimits {
  /// 0: not given.
  std::size_t max_body_bytes = 0;
  /// For a head to arrive, and for a client to take any of a response.
  int client_seconds = 10;
  /// 0: not given.
  std::size_t max_connections = 0;
};

/// On what clients put into workspaces.
struct FileLimits {
  std::size_t max_file_bytes = std::size_t{1} << 30U;
  /// As it is sent, and as it is unpacked.
  std::size_t max_archive_bytes = std::size_t{4} << 30U;
};

struct ListenOptions {
  /// `HOST:PORT`, where port 0 is any that is free.
  std::string address = "127.0.0.1:8080";
  std::string tls_certificate;
  std::string tls_key;
  HttpLimits limits;
};

}  // namespace tenter::app
