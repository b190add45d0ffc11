#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include <tenter/llm/model.hpp>

#include "providers/quirks.hpp"

namespace tenter {

/// A conversation's tools in a form that the server takes, since it refuses the whole request over
/// a single one.
class OfferedTools {
 public:
  /// Repairs schemas, and leaves out the last tools, with a warning, if there are too many.
  OfferedTools(std::span<const ToolSpec> tools, const Quirks& quirks);
  OfferedTools(const OfferedTools&) = delete;
  OfferedTools& operator=(const OfferedTools&) = delete;
  ~OfferedTools() = default;

  [[nodiscard]] std::span<const ToolSpec> given() const { return given_; }
  [[nodiscard]] std::span<const ToolSpec> offered() const { return offered_; }

  /// Gives the arguments of each call the names that its tool knows.
  void restore_names(std::span<ToolCall> calls) const;

 private:
  std::string_view keep(std::string_view text) { return texts_.emplace_back(text); }

  /// What the specs refer to. It never grows past what is reserved.
  std::vector<std::string> texts_;
  std::vector<ToolSpec> given_;
  std::vector<ToolSpec> offered_;
  std::map<std::string, std::string, std::less<>> original_names_;
};

}  // namespace tenter
