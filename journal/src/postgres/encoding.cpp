#include "postgres/encoding.hpp"

#include <algorithm>
#include <iterator>

#include <boost/algorithm/string/erase.hpp>
#include <fmt/format.h>

#include "text/utf8.hpp"

namespace tenter::postgres {
namespace {

constexpr char escape = '\x01';

std::string array_of(const Statement::List& list) {
  std::string text = "{";
  for (const std::string& item : list) {
    text += text.size() == 1 ? "\"" : ",\"";
    for (const char c : escaped(item)) {
      if (c == '"' || c == '\\') text += '\\';
      text += c;
    }
    text += '"';
  }
  text += '}';
  return text;
}

}  // namespace

std::string escaped(std::string_view bytes) {
  const bool is_text = is_utf8(bytes);
  if (is_text && !std::ranges::any_of(bytes, [](char c) { return c == '\0' || c == escape; }))
    return std::string{bytes};
  std::string text;
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '\0' || c == escape || (!is_text && byte >= 0x80)) {
      fmt::format_to(std::back_inserter(text), "{}{:02x}", escape, byte);
    } else {
      text += c;
    }
  }
  return text;
}

std::string unescaped(std::string_view text) {
  std::string bytes;
  for (std::size_t at = text.find(escape); at != std::string_view::npos; at = text.find(escape)) {
    const std::string_view digits = text.substr(at + 1, 2);
    unsigned char byte = escape;
    std::from_chars(digits.begin(), digits.end(), byte, 16);
    (bytes += text.substr(0, at)) += static_cast<char>(byte);
    text.remove_prefix(at + 1 + digits.size());
  }
  bytes += text;
  return bytes;
}

std::string text_of(const Statement::Value& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) return std::to_string(*number);
  if (const auto* list = std::get_if<Statement::List>(&value)) return array_of(*list);
  return escaped(std::get<std::string>(value));
}

std::string dialect_of(std::string_view sql) {
  std::string text{sql};
  std::ranges::replace(text, '?', '$');
  boost::erase_all(text, "/*pg");
  boost::erase_all(text, "*/");
  return text;
}

}  // namespace tenter::postgres
