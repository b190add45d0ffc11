#pragma once

#include <optional>

#include "http/url.hpp"
#include "proxy/destination.hpp"

// URLs as people and web pages write them, with spaces and letters that RFC 3986 would encode.
namespace tenter {

/// Its host is as `normal_host` gives it. Throws `std::invalid_argument` for what is no `http` or
/// `https` URL, and for one with a user's name, about whose host parsers disagree.
Url page_url(std::string_view text);

/// Where a request for it would go. Nothing if `page_url` refuses it.
std::optional<Destination> destination_of(std::string_view url);

/// The absolute form of a link or a `Location` on the page `base`. Empty if it is no URL.
std::string resolve_link(std::string_view base, std::string_view link);

}  // namespace tenter
