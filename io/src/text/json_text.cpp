#include "text/json_text.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <boost/json/parse.hpp>
#include <boost/json/serializer.hpp>

namespace tenter {

bool has_infinity(const json::value& value) {
  if (const json::array* array = value.if_array()) return std::ranges::any_of(*array, has_infinity);
  if (const json::object* object = value.if_object())
    return std::ranges::any_of(*object, [](const auto& one) { return has_infinity(one.value()); });
  return value.is_double() && !std::isfinite(value.get_double());
}

std::optional<json::object> parse_object(std::string_view text) {
  json::parse_options options;
  options.max_depth = max_json_depth;
  boost::system::error_code error;
  json::value parsed = json::parse(text, error, {}, options);
  if (error || !parsed.is_object() || has_infinity(parsed)) return std::nullopt;
  return std::move(parsed.get_object());
}

void append_json_string(std::string& out, std::string_view text) {
  json::serializer serializer;
  serializer.reset(json::string_view{text});
  std::array<char, 4096> buffer;
  while (!serializer.done()) {
    const json::string_view part = serializer.read(buffer.data(), buffer.size());
    out.append(part.data(), part.size());
  }
}

const json::object* object_in(const json::object& parent, std::string_view key) {
  const json::value* found = parent.if_contains(key);
  return found ? found->if_object() : nullptr;
}

const json::array* array_in(const json::object& parent, std::string_view key) {
  const json::value* found = parent.if_contains(key);
  return found ? found->if_array() : nullptr;
}

std::string_view string_in(const json::object& parent, std::string_view key) {
  const json::value* found = parent.if_contains(key);
  if (!found || !found->is_string()) return {};
  return found->get_string();
}

std::optional<std::int64_t> integer_in(const json::object& parent, std::string_view key) {
  const json::value* found = parent.if_contains(key);
  if (!found || !found->is_number()) return std::nullopt;
  boost::system::error_code error;
  const auto number = found->to_number<std::int64_t>(error);
  return error ? std::nullopt : std::optional{number};
}

bool flag_in(const json::object& parent, std::string_view key) {
  const json::value* found = parent.if_contains(key);
  return found && found->is_bool() && found->get_bool();
}

}  // namespace tenter
