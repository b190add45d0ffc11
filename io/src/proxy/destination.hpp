#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenter {

/// Where a connection is to go.
struct Destination {
  /// As `normal_host` gives it.
  std::string host;
  std::uint16_t port = 0;

  /// Such as `example.com:443` or `[::1]:80`.
  [[nodiscard]] std::string text() const;
  friend bool operator==(const Destination&, const Destination&) = default;
};

/// The one spelling of a name or an address: in lower case, without a closing dot, and `127.0.0.1`
/// for `0x7f.1` or `::ffff:7f00:1`. Nothing if it is neither.
std::optional<std::string> normal_host(std::string_view host);

enum class AddressScope { global, private_network, link_local, loopback };

/// Of an address, or of `localhost`. Nothing for any other name.
std::optional<AddressScope> scope_of(const std::string& host);

/// The addresses of a host; none if it has none. Blocks.
std::vector<std::string> look_up(const std::string& host);
/// Whether this machine has the address. Blocks.
bool is_own_address(const std::string& address);

}  // namespace tenter
