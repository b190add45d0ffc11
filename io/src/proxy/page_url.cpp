#include "proxy/page_url.hpp"

#include <algorithm>
#include <cctype>

#include <boost/algorithm/string/replace.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/url.hpp>

#include <tenter/io/http.hpp>
#include <tenter/io/strings.hpp>

namespace tenter {
namespace {

constexpr auto npos = std::string_view::npos;

bool starts_with_escape(std::string_view text) {
  const auto is_hex = [](unsigned char c) { return std::isxdigit(c) != 0; };
  return text.size() > 2 && text.front() == '%' && std::ranges::all_of(text.substr(1, 2), is_hex);
}

/// Encodes what cannot stand where it does, and leaves all else as it was written.
std::string encoded(std::string_view url) {
  const std::size_t slashes = url.find("//");
  const bool has_host = slashes != npos && slashes == url.find_first_of("/?#");
  const std::size_t host_end = has_host ? url.find_first_of("/?#", slashes + 2) : 0;
  const std::size_t fragment = url.find('#');
  std::string result;
  for (std::size_t at = 0; at < url.size(); ++at) {
    const std::string_view delimiters = at < host_end ? "!$&'()*+,;=:@/?[]" : "!$&'()*+,;=:@/?";
    if (at == fragment || delimiters.find(url[at]) != npos || starts_with_escape(url.substr(at))) {
      result += url[at];
    } else {
      result += percent_encoded(url.substr(at, 1));
    }
  }
  return result;
}

/// While it resolves a link, Boost 1.81 would turn `%2F` into a slash. It leaves `%25` alone.
std::string guarded(std::string_view url) {
  return boost::replace_all_copy(std::string{url}, "%", "%25");
}

std::string unguarded(std::string_view url) {
  return boost::replace_all_copy(std::string{url}, "%25", "%");
}

}  // namespace

Url page_url(std::string_view text) {
  const std::string plain = encoded(trimmed(text));
  const auto parts = boost::urls::parse_uri(plain);
  if (parts && parts->has_userinfo())
    throw std::invalid_argument{"the URL has a user's name or a password; leave those out"};
  if (parts && parts->has_authority() && !normal_host(parts->encoded_host())) {
    throw std::invalid_argument{
        "the URL names no valid host; write it in ASCII, as in https://xn--bcher-kva.example/"};
  }
  Url url = Url::parse(plain, "this");
  url.host = normal_host(url.host).value();
  return url;
}

std::optional<Destination> destination_of(std::string_view url) {
  try {
    const Url parts = page_url(url);
    return Destination{parts.host, parts.port};
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
}

std::string resolve_link(std::string_view base, std::string_view link) {
  std::string unbroken{trimmed(link)};
  std::erase_if(unbroken, [](char c) { return c == '\n' || c == '\r' || c == '\t'; });
  const std::string reference = guarded(encoded(unbroken));
  const std::string page = guarded(encoded(trimmed(base.substr(0, base.find('#')))));
  const auto relative = boost::urls::parse_uri_reference(reference);
  const auto start = boost::urls::parse_uri(page);
  if (relative && relative->has_scheme()) return unguarded(reference);
  boost::urls::url whole;
  if (!relative || !start || !boost::urls::resolve(*start, *relative, whole)) return {};
  // Boost keeps the segments that would climb above the root, and browsers drop them.
  std::string_view path = whole.encoded_path();
  while (path.starts_with("/../")) path.remove_prefix(3);
  if (path.size() < whole.encoded_path().size()) whole.set_encoded_path(std::string{path});
  return unguarded(whole.buffer());
}

}  // namespace tenter
