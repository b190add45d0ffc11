#include <stdexcept>

#include <boost/url/parse.hpp>

#include <tenter/agent/webhook.hpp>

#include "text/digest.hpp"

namespace tenter {

void Webhook::check() const {
  constexpr std::string_view prefix = "whsec_";
  constexpr std::size_t min_key_bytes = 16;
  using boost::urls::scheme;
  const auto parsed = boost::urls::parse_uri(url);
  if (!parsed || parsed->host().empty() || parsed->has_userinfo() ||
      (parsed->scheme_id() != scheme::http && parsed->scheme_id() != scheme::https)) {
    throw std::invalid_argument{
        "a webhook's url starts with https:// or http://, and has no name or password in it"};
  }
  if (!secret.starts_with(prefix) ||
      from_base64(secret.substr(prefix.size())).value_or("").size() < min_key_bytes) {
    throw std::invalid_argument{
        "a webhook's secret is whsec_ and then at least 16 bytes in base64; make one with: "
        "echo whsec_$(openssl rand -base64 32)"};
  }
}

}  // namespace tenter
