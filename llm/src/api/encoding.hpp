#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include <tenter/llm/model.hpp>

// What the encoders have in common.

namespace tenter {

/// Appends `prefix` as it is, and `text` as a JSON string.
void append_field(std::string& out, std::string_view prefix, std::string_view text);

/// Appends `prefix` as it is, and the image as a `data:` URL in a JSON string.
void append_data_url(std::string& out, std::string_view prefix, const Image& image);

/// Appends each member after a comma.
void append_members(std::string& out, const json::object& members);

/// Appends `,"tools":[…]`, if there are any. Each is `before_name`, its name and description,
/// `before_schema`, its schema and `after_schema`.
void append_tools(std::string& out, std::span<const ToolSpec> tools, std::string_view before_name,
                  std::string_view before_schema, std::string_view after_schema);

// Servers check the history's calls, and refuse the whole request over a broken one.

void append_replayed_name(std::string& out, std::string_view prefix, const ToolCall& call);
std::string_view replayed_arguments(const ToolCall& call);

/// Nine letters and digits, which every API takes as an id, and always the same for one `text`.
std::string derived_id(std::string_view text);

/// Gives another provider's calls ids that the strict APIs accept: plain, short and unique.
class CallIds {
 public:
  void begin_reply() { renamed_.clear(); }
  std::string for_call(const std::string& id, bool is_own);
  /// For a call of the latest reply.
  [[nodiscard]] std::string_view for_result(std::string_view id) const;

 private:
  std::unordered_set<std::string> used_;
  std::vector<std::pair<std::string, std::string>> renamed_;
};

}  // namespace tenter
