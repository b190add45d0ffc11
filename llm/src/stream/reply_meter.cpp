#include "stream/reply_meter.hpp"

#include <algorithm>

#include <tenter/llm/model.hpp>

#include "text/json_view.hpp"

namespace tenter {
namespace {

constexpr std::size_t value_bytes = 64;
/// What `\u0001` takes more than the byte that it stands for.
constexpr std::size_t escape_bytes = 5;
constexpr std::size_t max_work = std::size_t{1} << 28U;
/// Up to so many values need no counting, even in each call of a reply.
constexpr std::ptrdiff_t few_values = 512;

}  // namespace

void ReplyMeter::count_value(const json::value& value) {
  count_bytes(value_bytes);
  if (const json::string* text = value.if_string()) count_text(*text);
  if (const json::array* elements = value.if_array()) {
    for (const json::value& element : *elements) count_value(element);
  }
  if (const json::object* members = value.if_object()) {
    for (const auto& [key, member] : *members) {
      count_text(key);
      count_value(member);
    }
  }
}

json::object ReplyMeter::counted(json::object object) {
  json::value whole(std::move(object));
  count_value(whole);
  return std::move(whole.get_object());
}

void ReplyMeter::count_values_in(std::string_view text) {
  const auto precedes_value = [](char c) { return c == ',' || c == '[' || c == '{'; };
  if (std::ssize(text) > few_values && std::ranges::count_if(text, precedes_value) > few_values)
    count_bytes(FlatJson{text}.values() * value_bytes);
}

void ReplyMeter::count_work(std::size_t amount) {
  work_ += amount;
  if (work_ > max_work) throw_too_large();
}

void ReplyMeter::count_escapes(std::string_view text) {
  const auto is_control = [](unsigned char c) { return c < ' '; };
  count_bytes(escape_bytes * static_cast<std::size_t>(std::ranges::count_if(text, is_control)));
}

void ReplyMeter::count_bytes(std::size_t bytes) {
  bytes_ += bytes;
  if (bytes_ > max_bytes) throw_too_large();
}

void throw_too_large() {
  throw ModelError{ModelError::Kind::permanent,
                   "the reply is larger than any model writes; check the model's server, or set an "
                   "output limit"};
}

}  // namespace tenter
