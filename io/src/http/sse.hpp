#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace tenter {

/// The views last until the parser is next called, and no longer than its input.
struct SseEvent {
  std::string_view type;
  std::string_view data;
};

/// Reads server-sent events from bytes that may be split anywhere.
class SseParser {
 public:
  static constexpr std::size_t max_event_bytes = std::size_t{16} << 20U;

  /// Consumes `input` up to the end of the next event, or all of it if none is complete.
  /// Throws `std::length_error` for an event above `max_event_bytes`.
  std::optional<SseEvent> next(std::string_view& input);

  /// At the end of the stream: a last event whose blank line is missing.
  std::optional<SseEvent> finish();

  /// For a client that reconnects: the latest whole event's `id`, and `retry` in milliseconds.
  [[nodiscard]] const std::string& last_id() const { return last_id_; }
  [[nodiscard]] std::optional<unsigned> retry() const { return retry_; }

 private:
  /// Returns whether the line ends an event.
  bool read_line(std::string_view line);

  std::string partial_line_;
  std::string type_;
  std::string data_;
  std::optional<std::string> id_;
  std::string last_id_;
  std::optional<unsigned> retry_;
  bool has_data_ = false;
  bool after_cr_ = false;
  bool delivered_ = false;
};

}  // namespace tenter
