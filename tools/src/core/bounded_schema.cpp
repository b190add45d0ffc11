#include "core/bounded_schema.hpp"

#include <algorithm>
#include <set>
#include <stdexcept>
#include <vector>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/io/text.hpp>

#include "text/json_text.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_schema_bytes = 65'536;
/// valijson compiles a chain of parts by recursion.
constexpr std::size_t max_parts = 1000;
constexpr std::size_t max_references = 200;
constexpr std::size_t max_pattern_bytes = 2000;
/// What compiles in well under the time that a validation has.
constexpr int max_pattern_instructions = 500'000;

/// Pydantic and Zod write tuples as draft 2020-12 does.
void respell_tuple(json::object& schema) {
  if (!schema.contains("prefixItems")) return;
  if (const json::value* rest = schema.if_contains("items"))
    schema.insert_or_assign("additionalItems", json::value(*rest));
  schema.insert_or_assign("items", json::value(schema.at("prefixItems")));
  schema.erase("prefixItems");
}

/// Each part comes after those inside it.
void find_parts(json::value& node, std::vector<json::value*>& parts) {
  if (json::array* list = node.if_array()) {
    for (json::value& item : *list) find_parts(item, parts);
  }
  if (node.is_bool()) parts.push_back(&node);
  json::object* schema = node.if_object();
  if (!schema) return;
  respell_tuple(*schema);
  for (const char* keyword : {"properties", "definitions", "$defs", "dependencies"}) {
    json::value* map = schema->if_contains(keyword);
    if (!map || !map->is_object()) continue;
    for (auto& named : map->get_object()) find_parts(named.value(), parts);
  }
  for (const char* keyword :
       {"items", "additionalItems", "contains", "additionalProperties", "propertyNames", "allOf",
        "anyOf", "oneOf", "not", "if", "then", "else"}) {
    if (json::value* inner = schema->if_contains(keyword)) find_parts(*inner, parts);
  }
  parts.push_back(&node);
}

/// valijson would read any other value as a schema too, and find no checkpoint in it.
void check_references(const json::value& schema, const std::vector<json::value*>& parts) {
  const std::set<const json::value*> known{parts.begin(), parts.end()};
  std::size_t count = 0;
  for (const json::value* part : parts) {
    const json::value* reference =
        part->is_object() ? part->get_object().if_contains("$ref") : nullptr;
    if (!reference) continue;
    if (++count > max_references)
      throw std::invalid_argument{"a schema has at most 200 references; simplify it"};
    const std::string_view text = string_in(part->get_object(), "$ref");
    boost::system::error_code missing;
    if (text.starts_with('#') && text.find('%') == std::string_view::npos &&
        known.contains(schema.find_pointer(text.substr(1), missing)))
      continue;
    throw std::invalid_argument{
        fmt::format("the $ref {} leads to no part of the schema; write it as #/$defs/NAME",
                    preview(json::serialize(*reference)))};
  }
}

void defer_pattern(json::object& part) {
  const std::string pattern{string_in(part, "pattern")};
  for (const char* keyword : {"pattern", pattern_keyword, late_pattern_keyword})
    part.erase(keyword);
  if (pattern.size() > max_pattern_bytes)
    throw std::invalid_argument{"a pattern has at most 2,000 bytes; simplify it"};
  if (!pattern.empty()) part[late_pattern_keyword] = pattern;
}

void add_checkpoint(json::object& part) {
  const json::object checkpoint{{checkpoint_keyword, true}};
  // These would move what a reference starts from.
  part.erase("$id");
  part.erase("id");
  part[checkpoint_keyword] = true;
  if (!part.contains("$ref")) return;
  const json::object reference{{"$ref", part["$ref"]}};
  part.erase("$ref");
  json::value& all = part["allOf"];
  if (!all.is_array()) all.emplace_array();
  all.get_array().insert(all.get_array().end(), {checkpoint, reference});
}

}  // namespace

json::value with_checkpoints(json::value schema) {
  if (!schema.is_object()) throw std::invalid_argument{"a schema must be an object, in { }"};
  std::vector<json::value*> parts;
  find_parts(schema, parts);
  if (parts.size() > max_parts || json::serialize(schema).size() > max_schema_bytes)
    throw std::invalid_argument{"a schema has at most 1,000 parts and 64 KiB; simplify it"};
  check_references(schema, parts);
  for (json::value* part : parts) {
    if (!part->is_object()) continue;
    defer_pattern(part->get_object());
    add_checkpoint(part->get_object());
  }
  return schema;
}

void require_fully_checked(json::value schema) {
  std::vector<json::value*> parts;
  find_parts(schema, parts);
  int instructions = 0;
  for (const json::value* part : parts) {
    if (!part->is_object()) continue;
    for (const char* keyword :
         {"patternProperties", "unevaluatedProperties", "unevaluatedItems", "dependentRequired",
          "dependentSchemas", "minContains", "maxContains", "$dynamicRef", "$recursiveRef"}) {
      if (part->get_object().contains(keyword))
        throw std::invalid_argument{fmt::format("{} cannot be checked; leave it out", keyword)};
    }
    const RE2 pattern{std::string{string_in(part->get_object(), "pattern")}, RE2::Quiet};
    if (!pattern.ok()) {
      throw std::invalid_argument{
          fmt::format("a pattern cannot be checked ({}); write it in RE2's syntax, or leave it out",
                      preview(pattern.error()))};
    }
    instructions += pattern.ProgramSize();
    if (instructions > max_pattern_instructions)
      throw std::invalid_argument{"its patterns are too complex; lower their repeat counts"};
  }
}

}  // namespace tenter
