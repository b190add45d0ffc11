#include "http/proxy.hpp"

#include <stdexcept>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/asio/ip/address.hpp>
#include <boost/asio/ip/network_v4.hpp>
#include <fmt/format.h>

#include <tenter/io/environment.hpp>
#include <tenter/io/strings.hpp>

namespace tenter {
namespace {

namespace ip = boost::asio::ip;

std::string in_either_case(const std::string& name) {
  const std::string lower = environment_variable(boost::algorithm::to_lower_copy(name).c_str());
  return lower.empty() ? environment_variable(name.c_str()) : lower;
}

bool is_within(std::string_view host, std::string_view domain) {
  if (!host.ends_with(domain)) return false;
  host.remove_suffix(domain.size());
  return host.empty() || host.ends_with('.');
}

bool in_network(const std::string& host, std::string_view cidr) {
  boost::system::error_code bad_host;
  boost::system::error_code bad_network;
  const auto address = ip::make_address_v4(host, bad_host);
  const auto network = ip::make_network_v4(std::string{cidr}, bad_network);
  return !bad_host && !bad_network &&
         ip::network_v4{address, network.prefix_length()}.network() == network.network();
}

bool is_exempt(const Url& origin) {
  const std::string list = boost::algorithm::to_lower_copy(in_either_case("NO_PROXY"));
  for (std::string_view rest = list; !rest.empty();) {
    std::string_view entry = take_field(rest, ", ");
    if (entry == "*" || in_network(origin.host, entry)) return true;
    entry.remove_prefix(std::min(entry.find_first_not_of("*."), entry.size()));
    if (entry.empty()) continue;
    if (is_within(origin.host, entry) || is_within(origin.host_and_port(), entry)) return true;
  }
  return false;
}

}  // namespace

bool is_loopback(const std::string& host) {
  boost::system::error_code error;
  const ip::address address = ip::make_address(host, error);
  return error ? is_within(host, "localhost") : address.is_loopback();
}

std::optional<Url> proxy_for(const Url& origin) {
  if (is_loopback(origin.host) || is_exempt(origin)) return std::nullopt;
  for (const char* name : {origin.secure ? "HTTPS_PROXY" : "HTTP_PROXY", "ALL_PROXY"}) {
    std::string value = in_either_case(name);
    if (value.empty()) continue;
    if (value.find("://") == std::string::npos) value.insert(0, "http://");
    if (!boost::algorithm::to_lower_copy(value).starts_with("http://")) {
      throw std::invalid_argument{
          fmt::format("{} names a kind of proxy that Tenter cannot use. Give an http:// proxy, "
                      "or add {} to NO_PROXY.",
                      name, origin.host)};
    }
    return Url::parse(value, name);
  }
  return std::nullopt;
}

}  // namespace tenter
