#include "core/redaction_marker.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "text/json_text.hpp"

namespace tenter {
namespace {

constexpr std::string_view marker_start = "[REDACTED-SECRET:";

std::size_t markers_in(std::string_view text) {
  std::size_t count = 0;
  for (auto at = text.find(marker_start); at != text.npos; at = text.find(marker_start, at + 1))
    ++count;
  return count;
}

std::size_t markers_in(const json::value& value);

std::size_t markers_in(const json::object& object) {
  std::size_t count = 0;
  for (const auto& member : object) count += markers_in(member.value());
  return count;
}

std::size_t markers_in(const json::value& value) {
  if (value.is_string()) return markers_in(std::string_view{value.get_string()});
  if (value.is_object()) return markers_in(value.get_object());
  std::size_t count = 0;
  if (value.is_array()) {
    for (const json::value& item : value.get_array()) count += markers_in(item);
  }
  return count;
}

}  // namespace

std::string redaction_marker(std::string_view kind) {
  return std::string{marker_start}.append(kind) + ']';
}

bool holds_redaction_marker(std::string_view text) {
  return markers_in(text) > 0;
}

std::vector<std::string> worth_redacting(std::vector<std::string> secrets) {
  constexpr std::size_t min_secret_bytes = 8;
  std::erase_if(secrets,
                [](const std::string& secret) { return secret.size() < min_secret_bytes; });
  std::ranges::sort(secrets, std::greater{}, &std::string::size);
  return secrets;
}

std::string with_markers_for(std::span<const std::string> secrets, std::string text) {
  for (const std::string& secret : secrets)
    boost::algorithm::replace_all(text, secret, redaction_marker("own-key"));
  return text;
}

std::string redaction_marker_problem(const json::object& args) {
  // A patch may keep the markers that it matches, since the file then really holds them.
  if (markers_in(args) <= 2 * markers_in(string_in(args, "old_string"))) return {};
  return "This would write a redaction marker into a file. The marker stands for a secret that was "
         "kept from you, and writing it would destroy the real value. Use patch_file on the text "
         "around it, and leave the secret as it is.";
}

}  // namespace tenter
