#include "rpc/message_text.hpp"

#include <charconv>
#include <string>

#include <tenter/io/text.hpp>

#include "text/json_text.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

constexpr std::size_t escape_bytes = 6;

/// The code unit that `\uXXXX` at the start of `text` stands for; or 0.
unsigned escaped_unit(std::string_view text) {
  unsigned unit = 0;
  if (text.size() >= escape_bytes && text.starts_with("\\u"))
    std::from_chars(text.data() + 2, text.data() + escape_bytes, unit, 16);
  return unit;
}

std::string without_lone_surrogates(std::string text) {
  const auto half_at = [&](std::size_t at) {
    return escaped_unit(std::string_view{text}.substr(at)) & 0xFC00U;
  };
  for (auto at = text.find('\\'); at != std::string::npos; at = text.find('\\', at + 2)) {
    if (half_at(at) == 0xD800 && half_at(at + escape_bytes) == 0xDC00) {
      at += escape_bytes;
    } else if (half_at(at) == 0xD800 || half_at(at) == 0xDC00) {
      text.replace(at, escape_bytes, "\\ufffd");
    }
  }
  return text;
}

}  // namespace

std::optional<json::object> read_message(std::string_view text) {
  if (auto message = parse_object(text)) return message;
  return parse_object(without_lone_surrogates(to_utf8(std::string{text})));
}

std::optional<std::int64_t> guess_response_id(std::string_view text) {
  constexpr std::string_view key = R"("id":)";
  constexpr std::size_t edge_bytes = 48;
  if (text.find(R"("result":)") == std::string_view::npos) return std::nullopt;
  for (const std::string_view edge : {head_of(text, edge_bytes), tail_of(text, edge_bytes)}) {
    const auto at = edge.find(key);
    if (at == std::string_view::npos || edge.find(R"("jsonrpc")") == std::string_view::npos)
      continue;
    const std::string_view digits = trimmed(edge.substr(at + key.size()));
    if (std::int64_t id = 0; std::from_chars(digits.begin(), digits.end(), id).ec == std::errc{})
      return id;
  }
  return std::nullopt;
}

}  // namespace tenter
