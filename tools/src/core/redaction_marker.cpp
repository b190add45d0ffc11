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

/// The size of the longest end of `left` that starts `right`; 0 if it could well be chance.
std::size_t overlap(std::string_view left, std::string_view right) {
  constexpr std::size_t min_bytes = 4;
  if (right.size() < min_bytes) return 0;
  left.remove_prefix(left.size() - std::min(left.size(), right.size()));
  const std::string_view start = right.substr(0, min_bytes);
  for (auto at = left.find(start); at != left.npos; at = left.find(start, at + 1)) {
    if (right.starts_with(left.substr(at))) return left.size() - at;
  }
  return 0;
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
  if (secrets.empty() || text.find(cut_mark) == text.npos) return text;
  const std::vector<std::string_view> views{secrets.begin(), secrets.end()};
  return with_markers_at_cuts(views, text, redaction_marker("own-key"));
}

std::string with_markers_at_cuts(std::span<const std::string_view> secrets, std::string_view text,
                                 std::string_view marker) {
  std::string kept;
  for (auto at = text.find(cut_mark); at != text.npos; at = text.find(cut_mark)) {
    const std::string_view before = text.substr(0, at);
    text.remove_prefix(at + cut_mark.size());
    std::size_t head = 0;
    std::size_t tail = 0;
    for (const std::string_view secret : secrets) {
      if (before.ends_with(' ')) head = std::max(head, overlap(before.substr(0, at - 1), secret));
      if (text.starts_with(' ')) tail = std::max(tail, overlap(secret, text.substr(1)));
    }
    if (head == 0) {
      kept += before;
    } else {
      kept.append(before.substr(0, at - 1 - head)).append(marker) += ' ';
    }
    kept += cut_mark;
    if (tail == 0) continue;
    kept.append(" ").append(marker);
    text.remove_prefix(1 + tail);
  }
  return kept.append(text);
}

std::string redaction_marker_problem(const json::object& args) {
  // A patch may keep the markers that it matches, since the file then really holds them.
  if (markers_in(args) <= 2 * markers_in(string_in(args, "old_string"))) return {};
  return "This would write a redaction marker into a file. The marker stands for a secret that was "
         "kept from you, and writing it would destroy the real value. Use patch_file on the text "
         "around it, and leave the secret as it is.";
}

}  // namespace tenter
