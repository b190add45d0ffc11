#pragma once

#include <optional>

#include "http/url.hpp"

namespace tenter {

/// Whether `host`, as `Url` has it, names this machine.
bool is_loopback(const std::string& host);

/// The proxy that `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`, in either letter case,
/// choose for `origin`. Loopback is always reached directly. Throws `std::invalid_argument` for a
/// proxy that is not plain HTTP, rather than going around it.
std::optional<Url> proxy_for(const Url& origin);

}  // namespace tenter
