#include "mcp/input_schema.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "text/json_text.hpp"

namespace tenter::mcp {
namespace {

constexpr std::size_t max_subschemas = 5'000;
constexpr std::size_t max_depth = 32;
/// Each reference copies its target, so a small schema can spell out to gigabytes.
constexpr std::size_t max_copied_bytes = std::size_t{1} << 20U;

constexpr std::array plain_keywords{"type",     "enum",     "const",     "required",
                                    "minimum",  "maximum",  "minLength", "maxLength",
                                    "minItems", "maxItems", "pattern"};

class Simplifier {
 public:
  explicit Simplifier(const json::object& root) : root_(root) {}

  json::object run() { return simplify(root_); }

 private:
  json::object simplify(const json::value& node) {
    const json::object* schema = node.if_object();
    if (!schema || flag_in(*schema, "nullable") || ++count_ > max_subschemas ||
        copied_bytes_ > max_copied_bytes || path_.size() == max_depth ||
        std::ranges::count(path_, schema) > 0)
      return {};
    path_.push_back(schema);
    json::object simple;
    for (const char* keyword : plain_keywords) {
      if (const json::value* value = schema->if_contains(keyword)) {
        copied_bytes_ += json::serialize(*value).size();
        simple[keyword] = *value;
      }
    }
    add_members(*schema, simple);
    add_branches(*schema, simple);
    path_.pop_back();
    return simple;
  }

  void add_members(const json::object& schema, json::object& simple) {
    if (const json::object* properties = object_in(schema, "properties")) {
      json::object members;
      for (const auto& [name, member] : *properties) {
        copied_bytes_ += name.size();
        members[name] = simplify(member);
      }
      simple["properties"] = std::move(members);
    }
    const json::value* others = schema.if_contains("additionalProperties");
    if (others && !schema.contains("patternProperties"))
      simple["additionalProperties"] = others->is_bool() ? *others : simplify(*others);
    if (schema.contains("items") && !schema.contains("prefixItems"))
      simple["items"] = simplify(schema.at("items"));
  }

  void add_branches(const json::object& schema, json::object& simple) {
    json::array all = simplify_each(array_in(schema, "allOf"));
    // Branches that have lost what told them apart may all match, so `oneOf` becomes `anyOf`.
    for (const char* keyword : {"anyOf", "oneOf"}) {
      json::array any = simplify_each(array_in(schema, keyword));
      if (!any.empty()) all.emplace_back(json::object{}).get_object()["anyOf"] = std::move(any);
    }
    if (const std::string_view target = string_in(schema, "$ref"); target.starts_with('#')) {
      boost::system::error_code missing;
      if (const json::value* found = root_.find_pointer(target.substr(1), missing))
        all.emplace_back(simplify(*found));
    }
    if (!all.empty()) simple["allOf"] = std::move(all);
  }

  json::array simplify_each(const json::array* branches) {
    json::array simple;
    if (!branches) return simple;
    for (const json::value& branch : *branches) simple.emplace_back(simplify(branch));
    return simple;
  }

  json::value root_;
  std::vector<const json::object*> path_;
  std::size_t count_ = 0;
  std::size_t copied_bytes_ = 0;
};

void offer_properties_of(const json::array& branches, json::object& properties) {
  for (const json::value& branch : branches) {
    const json::object* more =
        branch.is_object() ? object_in(branch.get_object(), "properties") : nullptr;
    if (!more) continue;
    for (const auto& [name, member] : *more) properties.emplace(name, member);
  }
}

}  // namespace

json::object checkable_part(const json::object& schema) {
  return Simplifier{schema}.run();
}

json::object as_shown_to_models(json::object schema) {
  json::object shown{{"type", "object"}};
  const json::object* declared = object_in(schema, "properties");
  json::object properties = declared ? *declared : json::object{};
  for (auto& member : schema) {
    const std::string_view key = member.key();
    if (key == "anyOf" || key == "oneOf" || key == "allOf") {
      if (member.value().is_array()) offer_properties_of(member.value().get_array(), properties);
    } else if (key != "not" && key != "enum") {
      shown.emplace(key, std::move(member.value()));
    }
  }
  shown["properties"] = std::move(properties);
  return shown;
}

}  // namespace tenter::mcp
