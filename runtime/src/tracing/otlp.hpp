#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include <tenter/journal/audit.hpp>

#include "tracing/span_context.hpp"

// OTLP's messages for traces, in protobuf's wire format.
namespace tenter::otlp {

struct Attribute {
  std::string_view key;
  std::variant<std::string_view, std::int64_t, double, bool, std::span<const std::string_view>>
      value;
};

/// A span, which is encoded as it is described.
class Span {
 public:
  enum class Kind { internal = 1, client = 3 };

  /// `parent_id` is empty for a trace's root.
  Span(std::string_view name, const SpanContext& context, std::string_view parent_id,
       WallTime began, Kind kind = Kind::internal, bool has_remote_parent = false);

  /// An empty text is left out.
  void set(std::initializer_list<Attribute> attributes);
  void add_event(std::string_view name, std::initializer_list<Attribute> attributes);
  /// Gives it the status `error`. `message` may be empty.
  void fail(std::string_view message);
  /// Ends it now.
  [[nodiscard]] std::string end() &&;

 private:
  std::string bytes_;
  WallTime began_;
};

/// An `ExportTraceServiceRequest`, of what `Span::end` gave.
std::string export_request(const std::map<std::string, std::string>& resource,
                           std::string_view version, std::span<const std::string> spans);

/// How many spans an `ExportTraceServiceResponse` rejects; 0 for any other bytes.
std::uint64_t rejected_spans(std::string_view response);

}  // namespace tenter::otlp
