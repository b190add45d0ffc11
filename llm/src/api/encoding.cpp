#include "api/encoding.hpp"

#include <algorithm>

#include "stream/decoding.hpp"
#include "text/digest.hpp"
#include "text/json_text.hpp"
#include "text/json_view.hpp"
#include "text/portable_name.hpp"

namespace tenter {
namespace {

/// A tool's arguments are always an object, and the APIs want the schema to say so.
void append_schema(std::string& out, std::string_view schema) {
  if (schema.starts_with(R"({"type":"object")")) {
    out += schema;
    return;
  }
  json::object typed = parse_object(schema).value_or(json::object{});
  typed["type"] = "object";
  out += json::serialize(typed);
}

}  // namespace

void append_field(std::string& out, std::string_view prefix, std::string_view text) {
  out += prefix;
  append_json_string(out, text);
}

void append_data_url(std::string& out, std::string_view prefix, const Image& image) {
  out.append(prefix).append("\"data:").append(image.media_type()).append(";base64,");
  out.append(image.base64()) += '"';
}

void append_members(std::string& out, const json::object& members) {
  for (const auto& [key, value] : members) {
    append_field(out, ",", key);
    if (const json::string* text = value.if_string()) {
      append_field(out, ":", *text);
    } else {
      out.append(":").append(json::serialize(value));
    }
  }
}

void append_tools(std::string& out, std::span<const ToolSpec> tools, std::string_view before_name,
                  std::string_view before_schema, std::string_view after_schema) {
  for (std::string_view separator = R"(,"tools":[)"; const ToolSpec& tool : tools) {
    out += std::exchange(separator, ",");
    append_field(out, before_name, tool.name);
    append_field(out, R"(,"description":)", tool.description);
    out += before_schema;
    append_schema(out, tool.schema);
    out += after_schema;
  }
  if (!tools.empty()) out += ']';
}

void append_replayed_name(std::string& out, std::string_view prefix, const ToolCall& call) {
  const std::string shortened = has_short_form(call.name) ? short_form(call.name) : "";
  const std::string_view name = shortened.empty() ? call.name : shortened;
  append_field(out, prefix, is_portable_name(name) ? name : "unnamed");
}

std::string_view replayed_arguments(const ToolCall& call) {
  return is_json_object(call.arguments) ? std::string_view{call.arguments} : "{}";
}

std::string derived_id(std::string_view text) {
  return sha256({text}).substr(0, invented_id_length);
}

std::string CallIds::for_call(const std::string& id, bool is_own) {
  std::string sent = id;
  if (!is_own && (!is_portable_name(id) || used_.contains(id))) {
    sent = derived_id(id + std::to_string(used_.size()));
    renamed_.emplace_back(id, sent);
  }
  used_.insert(sent);
  return sent;
}

std::string_view CallIds::for_result(std::string_view id) const {
  const auto found =
      std::ranges::find_if(renamed_, [&](const auto& ids) { return ids.first == id; });
  return found == renamed_.end() ? id : found->second;
}

}  // namespace tenter
