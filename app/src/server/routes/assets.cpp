#include "server/routes/assets.hpp"

#include <map>

namespace tenter::app {
namespace {

/// Nothing inline and nothing from elsewhere; and no string can become markup.
constexpr const char* content_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

std::string_view type_of(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "application/json";
}

}  // namespace

Response asset(std::string_view name) {
  static const std::map<std::string_view, std::string_view> files{
#include "assets.inc"
  };
  const auto found = files.find(name);
  if (found == files.end()) throw HttpError{404, "the console has no such file"};
  return {200,
          type_of(name),
          std::string{found->second},
          {{"Content-Security-Policy", content_policy}, {"Referrer-Policy", "no-referrer"}}};
}

}  // namespace tenter::app
