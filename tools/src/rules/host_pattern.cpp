#include "rules/host_pattern.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <re2/re2.h>

#include <tenter/io/strings.hpp>
#include <tenter/shell/word.hpp>

namespace tenter {
namespace {

bool is_localhost(std::string_view host) {
  return shell::one_of(host, "localhost|127.0.0.1|::1");
}

}  // namespace

HostPattern::HostPattern(std::string_view text) : text_{trimmed(text)} {
  static const RE2 with_port{R"((\[.*\]|[^:]*):(\d+))"};
  static const RE2 with_wildcard{R"(([\w.-]*\*[\w.*-]*?)\.?)"};
  std::string host = text_;
  std::string digits;
  RE2::FullMatch(text_, with_port, &host, &digits);
  const unsigned long port = digits.empty() || digits.size() > 5 ? 0 : std::stoul(digits);
  pattern_.port = static_cast<std::uint16_t>(port);
  if (!RE2::FullMatch(boost::algorithm::to_lower_copy(host), with_wildcard, &pattern_.host))
    pattern_.host = normal_host(host).value_or("");
  if (pattern_.host.empty() || pattern_.port != port || (port == 0 && !digits.empty())) {
    throw std::invalid_argument{
        "give a host as in example.com, *.example.org or localhost:5432, in ASCII, with no scheme "
        "or path"};
  }
}

HostPattern::HostPattern(Destination exactly)
    : text_{exactly.text()}, pattern_{std::move(exactly)} {}

bool HostPattern::matches(const Destination& destination) const {
  return (pattern_.port == 0 || pattern_.port == destination.port) &&
         (shell::fits(destination.host, pattern_.host) ||
          (is_localhost(pattern_.host) && is_localhost(destination.host)));
}

bool HostPattern::names(const Destination& destination) const {
  return !shell::holds(pattern_.host, '*') && matches(destination);
}

std::optional<Destination> HostPattern::local_port() const {
  return is_localhost(pattern_.host) && pattern_.port != 0 ? std::optional{pattern_} : std::nullopt;
}

}  // namespace tenter
