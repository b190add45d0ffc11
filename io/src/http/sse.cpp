#include "http/sse.hpp"

#include <algorithm>
#include <charconv>
#include <stdexcept>
#include <utility>

#include "text/slices.hpp"

namespace tenter {
namespace {

/// Two `memchr`s are far quicker than `find_first_of`. The window keeps a stream that uses only
/// one of the two characters from being searched to its end for every line.
std::size_t find_line_end(std::string_view input) {
  constexpr std::size_t window = 512;
  for (std::size_t start = 0; start < input.size(); start += window) {
    const std::string_view part = input.substr(start, window);
    const auto lf = part.find('\n');
    const auto end = std::min(lf, part.substr(0, lf).find('\r'));
    if (end != std::string_view::npos) return start + end;
  }
  return std::string_view::npos;
}

/// Removes a line that is whole and ends in LF alone, and gives what follows its first `skipped`
/// bytes.
std::optional<std::string_view> take_line(std::string_view& input, std::size_t skipped) {
  const auto end = find_line_end(input);
  if (end > SseParser::max_event_bytes || input[end] != '\n') return std::nullopt;
  const std::string_view value{input.data() + skipped, end - skipped};
  input.remove_prefix(end + 1);
  return value;
}

/// Nearly every event is whole and written this way, and then needs no copy.
std::optional<SseEvent> take_usual_event(std::string_view& input) {
  constexpr std::string_view type_field = "event: ";
  constexpr std::string_view data_field = "data: ";
  std::string_view rest = input;
  const auto type = rest.starts_with(type_field) ? take_line(rest, type_field.size()) : "";
  if (!type || !rest.starts_with(data_field)) return std::nullopt;
  const auto data = take_line(rest, data_field.size());
  if (!data || !rest.starts_with('\n')) return std::nullopt;
  input = rest.substr(1);
  return SseEvent{*type, *data};
}

}  // namespace

std::optional<SseEvent> SseParser::next(std::string_view& input) {
  if (std::exchange(delivered_, false)) {
    type_.clear();
    data_.clear();
    has_data_ = false;
  }
  if (!has_data_ && !after_cr_ && !id_ && type_.empty() && partial_line_.empty()) {
    if (auto event = take_usual_event(input)) return event;
  }
  while (!input.empty()) {
    if (std::exchange(after_cr_, false) && input.front() == '\n') input.remove_prefix(1);
    const auto end = find_line_end(input);
    std::string_view line = input.substr(0, end);
    if (partial_line_.size() + data_.size() + line.size() > max_event_bytes) {
      throw std::length_error{"an event of the stream is larger than 16 MiB"};
    }
    if (end == std::string_view::npos) {
      partial_line_ += std::exchange(input, {});
      break;
    }
    after_cr_ = input[end] == '\r';
    input.remove_prefix(end + 1);
    if (!partial_line_.empty()) line = partial_line_ += line;
    delivered_ = read_line(line);
    partial_line_.clear();
    if (delivered_) return SseEvent{type_, data_};
  }
  return std::nullopt;
}

std::optional<SseEvent> SseParser::finish() {
  std::string_view ending = "\n\n\n";  // The first may only complete a CRLF.
  return next(ending);
}

bool SseParser::read_line(std::string_view line) {
  line = without_bom(line);
  if (line.empty()) {
    if (id_) last_id_ = *std::exchange(id_, std::nullopt);
    if (!has_data_) type_.clear();
    return has_data_;
  }
  const std::string_view field = take_field(line, ":");
  if (line.starts_with(' ')) line.remove_prefix(1);
  if (field == "data") {
    if (std::exchange(has_data_, true)) data_ += '\n';
    data_ += line;
  } else if (field == "event") {
    type_ = line;
  } else if (field == "id") {
    id_ = line;
  } else if (unsigned delay = 0; field == "retry") {
    if (std::from_chars(line.begin(), line.end(), delay).ec == std::errc{}) retry_ = delay;
  }
  return false;
}

}  // namespace tenter
