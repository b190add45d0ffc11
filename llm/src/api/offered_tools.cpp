#include "api/offered_tools.hpp"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>

#include <tenter/io/text.hpp>

#include "log/log.hpp"
#include "text/json_text.hpp"
#include "text/portable_name.hpp"

namespace tenter {
namespace {

using Names = std::map<std::string, std::string, std::less<>>;

/// Each holds a schema or a list of them; and a schema for each of its members.
constexpr std::array subschema_keywords{
    "items", "prefixItems", "additionalItems", "contains", "additionalProperties",
    "anyOf", "oneOf",       "allOf",           "not",      "if",
    "then",  "else"};
constexpr std::array member_keywords{"properties", "patternProperties", "dependentSchemas", "$defs",
                                     "definitions"};

bool is_plain_property(std::string name) {
  std::ranges::replace(name, '.', '_');
  return is_portable_name(name);
}

/// The digest keeps it apart from every name that a tool could mean as it stands.
std::string plain_property(std::string_view name) {
  return with_digest(with_portable_characters(name), name, max_portable_name_bytes);
}

bool allows_array(const json::object& schema) {
  const json::array* types = array_in(schema, "type");
  return string_in(schema, "type") == "array" ||
         (types && std::ranges::count(*types, json::value("array")) > 0);
}

/// OpenAI wants one schema for the items of each array.
void repair_items(json::object& schema) {
  json::value& items = schema["items"];
  if (items.is_object()) return;
  json::object any;
  if (items.is_array() && !items.get_array().empty()) any["anyOf"] = std::move(items);
  items = std::move(any);
}

void rename_properties(json::object& schema, Names& original_names) {
  if (!object_in(schema, "properties")) return;
  json::object renamed;
  for (auto& member : schema.at("properties").get_object()) {
    std::string name = member.key();
    if (!is_plain_property(name)) {
      if (json::object* about = member.value().if_object()) about->emplace("title", name);
      name = plain_property(name);
      original_names.emplace(name, member.key());
    }
    renamed[name] = std::move(member.value());
  }
  schema["properties"] = std::move(renamed);
  if (!array_in(schema, "required")) return;
  for (json::value& name : schema.at("required").get_array()) {
    if (name.is_string() && !is_plain_property(std::string{name.get_string()}))
      name = plain_property(name.get_string());
  }
}

/// Renames properties only if given `original_names`, where it notes them.
void repair(json::value& node, Names* original_names) {
  if (json::array* list = node.if_array()) {
    for (json::value& element : *list) repair(element, original_names);
  }
  json::object* schema = node.if_object();
  if (!schema) return;
  if (allows_array(*schema)) repair_items(*schema);
  if (original_names) rename_properties(*schema, *original_names);
  for (const char* keyword : subschema_keywords) {
    if (json::value* inner = schema->if_contains(keyword)) repair(*inner, original_names);
  }
  for (const char* keyword : member_keywords) {
    if (!object_in(*schema, keyword)) continue;
    for (auto& member : schema->at(keyword).get_object()) repair(member.value(), original_names);
  }
}

/// Returns whether any member, at any depth, got another name.
bool rename_members(json::value& node, const Names& names) {
  bool has_changed = false;
  if (json::array* list = node.if_array()) {
    for (json::value& element : *list) has_changed |= rename_members(element, names);
  }
  if (!node.is_object()) return has_changed;
  json::object renamed;
  for (auto& member : node.get_object()) {
    const std::string_view key = member.key();
    const auto found = names.find(key);
    has_changed |= rename_members(member.value(), names) || found != names.end();
    renamed[found == names.end() ? key : std::string_view{found->second}] =
        std::move(member.value());
  }
  node = std::move(renamed);
  return has_changed;
}

void warn_of_surplus(std::span<const ToolSpec> left_out, std::size_t max_tools) {
  std::vector<std::string_view> names;
  for (const ToolSpec& tool : left_out) names.push_back(tool.name);
  log_warning(
      "the model's server takes at most {} tools, so {} are left out; deny those that you do not "
      "need. Left out: {}",
      max_tools, names.size(), preview(fmt::to_string(fmt::join(names, ", ")), 1000));
}

}  // namespace

OfferedTools::OfferedTools(std::span<const ToolSpec> tools, const Quirks& quirks) {
  texts_.reserve(4 * tools.size());
  for (const ToolSpec& tool : tools)
    given_.push_back({keep(tool.name), keep(tool.description), keep(tool.schema)});
  if (tools.size() > quirks.max_tools)
    warn_of_surplus(tools.subspan(quirks.max_tools), quirks.max_tools);

  for (ToolSpec tool : given().first(std::min(tools.size(), quirks.max_tools))) {
    if (const auto schema = parse_object(tool.schema)) {
      json::value repaired(*schema);
      repair(repaired, quirks.needs_plain_property_names ? &original_names_ : nullptr);
      if (repaired.get_object() != *schema) tool.schema = keep(json::serialize(repaired));
    }
    offered_.push_back(tool);
  }
}

void OfferedTools::restore_names(std::span<ToolCall> calls) const {
  if (original_names_.empty()) return;
  for (ToolCall& call : calls) {
    auto parsed = parse_object(call.arguments);
    if (!parsed) continue;
    json::value arguments(std::move(*parsed));
    if (rename_members(arguments, original_names_)) call.arguments = json::serialize(arguments);
  }
}

}  // namespace tenter
