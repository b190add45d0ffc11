#pragma once

#include <string>
#include <string_view>

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/llm/message.hpp>
#include <tenter/runtime/tracer.hpp>

namespace tenter {

/// The one way by which content reaches a span. Each function gives nothing unless content is
/// captured, and otherwise about `max_content_bytes` at most, with no secrets.
class SpanContent {
 public:
  SpanContent(const TracerOptions& options, const HookManager& hooks);

  [[nodiscard]] bool is_captured() const { return hooks_.has_value(); }

  [[nodiscard]] std::string text(std::string_view whole) const;
  [[nodiscard]] std::string arguments(const Invocation& call) const;

  // As JSON, by the conventions' schemas.

  [[nodiscard]] std::string instructions(std::string_view prompt) const;
  /// The latest of them that fit.
  [[nodiscard]] std::string input(History history) const;
  [[nodiscard]] std::string output(const Message& reply, std::string_view finish_reason) const;

 private:
  [[nodiscard]] std::string redacted(std::string_view text) const;
  [[nodiscard]] json::object redacted(const json::object& args) const;
  /// These take what they use off `room`.
  [[nodiscard]] std::string excerpt(std::string_view whole, std::size_t& room) const;
  [[nodiscard]] json::object entry_for(const Message& message, std::size_t& room) const;

  /// Absent unless content is captured.
  std::optional<HookManager> hooks_;
  std::size_t max_bytes_;
};

}  // namespace tenter
