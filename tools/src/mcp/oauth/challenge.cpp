#include "mcp/oauth/challenge.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <re2/re2.h>

namespace tenter::oauth {

Challenge parse_challenge(std::string_view header) {
  // A name with no value starts another scheme.
  static const RE2 item{R"re([\s,]*([^\s,="]+)(?:\s*(=)\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?)re",
                        RE2::Latin1};
  static const RE2 escape{R"(\\(.))", RE2::Latin1};
  Challenge challenge;
  bool is_in_bearer = false;
  re2::StringPiece rest{header.data(), header.size()};
  for (std::string name, equals, quoted, bare;
       RE2::Consume(&rest, item, &name, &equals, &quoted, &bare);) {
    if (equals.empty()) is_in_bearer = boost::iequals(name, "Bearer");
    if (!is_in_bearer) continue;
    challenge.is_bearer = true;
    RE2::GlobalReplace(&quoted, escape, R"(\1)");
    if (boost::iequals(name, "error")) challenge.error = quoted + bare;
    if (boost::iequals(name, "scope")) challenge.scope = quoted + bare;
    if (boost::iequals(name, "resource_metadata")) challenge.resource_metadata = quoted + bare;
  }
  return challenge;
}

}  // namespace tenter::oauth
