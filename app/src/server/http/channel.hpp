#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include <boost/asio/ip/tcp.hpp>

#include <tenter/io/task.hpp>

namespace tenter::app {

using Socket = asio::ip::tcp::socket;

/// The bytes of one accepted connection, with or without TLS. A failure is 0 or false.
class Channel {
 public:
  virtual ~Channel() = default;

  virtual Task<bool> open() = 0;
  virtual Task<std::size_t> read_some(std::span<char> buffer) = 0;
  virtual Task<std::size_t> write_some(std::string_view bytes) = 0;
  /// Tells the peer that nothing more will be sent.
  virtual void finish() = 0;
  virtual Socket& socket() = 0;
};

/// Any thread may use it.
class ChannelMaker {
 public:
  /// Both empty: no TLS. Throws `UsageError` for files that cannot be used.
  ChannelMaker(const std::filesystem::path& certificate, const std::filesystem::path& key);

  [[nodiscard]] std::unique_ptr<Channel> make(Socket socket) const;
  [[nodiscard]] bool is_secure() const { return tls_ != nullptr; }

  /// Takes the files anew once they have changed, and have then stayed as they are from one call to
  /// the next. Returns whether it did. Blocks; for one thread at a time. If it throws `UsageError`,
  /// the last good certificate stays.
  bool reread();

 private:
  struct Tls;
  std::shared_ptr<Tls> tls_;
};

}  // namespace tenter::app
