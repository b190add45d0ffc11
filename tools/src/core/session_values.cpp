#include <stdexcept>

#include <fmt/format.h>

#include <tenter/tools/session_values.hpp>

#include "core/session_link.hpp"
#include "text/utf8.hpp"

namespace tenter {

json::value SessionValues::get(std::string_view key) const {
  const json::value* found = session_ ? session_->values().if_contains(key) : nullptr;
  return found ? *found : json::value{};
}

void SessionValues::set(std::string_view key, const json::value& value) const {
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds) throw std::invalid_argument{fmt::format("cannot keep a session value: {}", rule)};
  };
  require(key.size() <= max_key_bytes && is_utf8(key), "a key is at most 256 bytes of UTF-8");
  const std::string text = json::serialize(value);
  require(text.size() <= max_value_bytes, "a value is at most 64 KiB");
  // What is kept is what a resumed session would read back.
  json::parse_options options;
  options.max_depth = max_depth;
  boost::system::error_code error;
  json::value stored = json::parse(text, error, {}, options);
  require(!error, "a value is valid JSON in UTF-8, at most 16 levels deep");
  if (!session_) return;
  const json::object& values = session_->values();
  require(stored.is_null() || values.size() < max_keys || values.contains(key),
          "a session has at most 256 keys");
  session_->set_value(key, std::move(stored));
}

}  // namespace tenter
