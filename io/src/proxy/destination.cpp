#include "proxy/destination.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>

#include <algorithm>
#include <array>

#include <boost/algorithm/string/case_conv.hpp>
#include <fmt/format.h>

namespace tenter {
namespace {

constexpr std::size_t max_name_bytes = 253;

/// An IPv6 address, or an IPv4 one in its mapped form.
using Bytes = std::array<std::uint8_t, 16>;

struct Range {
  const char* start;
  int bits;
  AddressScope scope;
};

using enum AddressScope;
/// From IANA's registries of special-purpose addresses. The first that fits counts.
constexpr auto ranges = std::to_array<Range>({
    {"127.0.0.0", 8, loopback},
    {"0.0.0.0", 8, loopback},
    {"::", 127, loopback},
    {"169.254.0.0", 16, link_local},
    {"fe80::", 10, link_local},
    // The metadata services of Azure, Alibaba and AWS.
    {"168.63.129.16", 32, link_local},
    {"100.100.100.200", 32, link_local},
    {"fd00:ec2::", 32, link_local},
    {"10.0.0.0", 8, private_network},
    {"100.64.0.0", 10, private_network},
    {"172.16.0.0", 12, private_network},
    {"192.0.0.0", 24, private_network},
    {"192.168.0.0", 16, private_network},
    {"224.0.0.0", 3, private_network},
    {"64:ff9b:1::", 48, private_network},
    {"fc00::", 6, private_network},
});

std::optional<Bytes> bytes_of(const std::string& address) {
  Bytes bytes{};
  if (::inet_pton(AF_INET6, address.c_str(), bytes.data()) == 1) return bytes;
  in_addr v4{};
  if (::inet_aton(address.c_str(), &v4) == 0) return std::nullopt;
  bytes = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};
  std::memcpy(&bytes[12], &v4, sizeof v4);
  return bytes;
}

bool lies_in(const Bytes& address, const std::string& start, int bits) {
  const Bytes first = bytes_of(start).value_or(Bytes{});
  if (start.find(':') == std::string::npos) bits += 96;
  for (int bit = 0; bit < bits; ++bit) {
    if (((address[bit / 8] ^ first[bit / 8]) & (0x80U >> (bit % 8))) != 0) return false;
  }
  return true;
}

std::string v4_at(const Bytes& address, std::size_t at) {
  return fmt::format("{}.{}.{}.{}", address[at], address[at + 1], address[at + 2], address[at + 3]);
}

std::string text_of(const Bytes& address) {
  if (lies_in(address, "0.0.0.0", 0)) return v4_at(address, 12);
  std::array<char, INET6_ADDRSTRLEN> text{};
  return ::inet_ntop(AF_INET6, address.data(), text.data(), text.size());
}

std::optional<std::string> text_of(const sockaddr* address) {
  if (!address) return std::nullopt;
  const socklen_t size = address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  std::array<char, NI_MAXHOST> text{};
  ::getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return normal_host(text.data());
}

}  // namespace

std::string Destination::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

std::optional<std::string> normal_host(std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.ends_with('.')) host.remove_suffix(1);
  std::string name = boost::algorithm::to_lower_copy(std::string{host});
  if (name.empty() || name.size() > max_name_bytes ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.:") != std::string::npos)
    return std::nullopt;
  if (const auto address = bytes_of(name)) return text_of(*address);
  if (('.' + name + '.').find("..") != std::string::npos || name.find(':') != std::string::npos)
    return std::nullopt;
  return name;
}

std::optional<AddressScope> scope_of(const std::string& host) {
  if (host == "localhost" || host.ends_with(".localhost")) return loopback;
  const auto address = bytes_of(host);
  if (!address) return std::nullopt;
  for (const Range& range : ranges) {
    if (lies_in(*address, range.start, range.bits)) return range.scope;
  }
  // NAT64, 6to4 and the old compatible form lead to the IPv4 address inside them.
  if (lies_in(*address, "64:ff9b::", 96) || lies_in(*address, "::", 96))
    return scope_of(v4_at(*address, 12));
  return lies_in(*address, "2002::", 16) ? scope_of(v4_at(*address, 2)) : global;
}

std::vector<std::string> look_up(const std::string& host) {
  if (bytes_of(host)) return {host};
  if (scope_of(host)) return {"127.0.0.1", "::1"};
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(host.c_str(), nullptr, &wanted, &found) != 0) return {};
  std::vector<std::string> addresses;
  for (const addrinfo* entry = found; entry; entry = entry->ai_next) {
    if (auto address = text_of(entry->ai_addr)) addresses.push_back(std::move(*address));
  }
  ::freeaddrinfo(found);
  return addresses;
}

bool is_own_address(const std::string& address) {
  ifaddrs* all = nullptr;
  if (::getifaddrs(&all) != 0) return true;
  bool is_own = false;
  for (const ifaddrs* entry = all; entry; entry = entry->ifa_next)
    is_own |= text_of(entry->ifa_addr) == address;
  ::freeifaddrs(all);
  return is_own;
}

}  // namespace tenter
