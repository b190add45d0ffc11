#include "http/url.hpp"

#include <stdexcept>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/url_view.hpp>
#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "text/digest.hpp"

namespace tenter {
namespace {

constexpr std::uint16_t default_port(bool secure) {
  return secure ? 443 : 80;
}

std::string bracketed(const std::string& host) {
  return host.find(':') == std::string::npos ? host : '[' + host + ']';
}

}  // namespace

Url Url::parse(std::string_view text, std::string_view what) {
  using boost::urls::scheme;
  const auto parsed = boost::urls::parse_uri(trimmed(text));
  const bool valid =
      parsed && !parsed->encoded_host().empty() &&
      (parsed->scheme_id() == scheme::http || parsed->scheme_id() == scheme::https) &&
      (parsed->port().empty() || parsed->port_number() != 0) &&
      !parsed->encoded_host().contains('%');
  if (!valid) {
    throw std::invalid_argument{fmt::format(
        "{} is not an http or https URL: \"{}\". Write it like http://localhost:8080/path.", what,
        printable_line(text.substr(text.rfind('@') + 1)))};
  }
  Url url{.secure = parsed->scheme_id() == scheme::https,
          .host = boost::algorithm::to_lower_copy(parsed->host_address()),
          .port = parsed->port_number(),
          .path = std::string{parsed->encoded_path()},
          .query = std::string{parsed->encoded_query()}};
  if (url.port == 0) url.port = default_port(url.secure);
  if (parsed->has_userinfo()) {
    url.credentials = "Basic " + base64(parsed->user() + ':' + parsed->password());
  }
  return url;
}

std::string Url::host_and_port() const {
  return fmt::format("{}:{}", bracketed(host), port);
}

std::string Url::authority() const {
  return port == default_port(secure) ? bracketed(host) : host_and_port();
}

std::string Url::target() const {
  return (path.empty() ? "/" : path) + (query.empty() ? "" : "?") + query;
}

}  // namespace tenter
