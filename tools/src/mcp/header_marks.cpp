#include "mcp/header_marks.hpp"

#include <algorithm>
#include <stdexcept>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

#include "text/digest.hpp"
#include "text/json_text.hpp"

namespace tenter::mcp {
namespace {

constexpr std::string_view mark_keyword = "x-mcp-header";

class MarkFinder {
 public:
  /// `is_property`: only `properties` lead here from the top.
  void visit(const json::value& node, bool is_property) {
    if (const json::array* list = node.if_array()) {
      for (const json::value& item : *list) visit(item, false);
    }
    if (node.is_object()) visit_schema(node.get_object(), is_property);
  }

  void visit_schema(const json::object& schema, bool is_property) {
    if (schema.contains(mark_keyword)) add(schema, is_property && !path_.empty());
    for (const auto& [key, value] : schema) {
      if (key == "default" || key == "const" || key == "enum" || key == "examples") continue;
      if (key != "properties" || !value.is_object()) {
        visit(value, false);
        continue;
      }
      for (const auto& [name, member] : value.get_object()) {
        path_.emplace_back(name);
        visit(member, is_property);
        path_.pop_back();
      }
    }
  }

  std::vector<HeaderMark> marks;

 private:
  void add(const json::object& schema, bool is_property) {
    static const RE2 token{R"([!#$%&'*+.^_`|~0-9A-Za-z-]+)"};
    const std::string name{string_in(schema, mark_keyword)};
    const std::string_view type = string_in(schema, "type");
    const auto is_same = [&](const HeaderMark& mark) { return boost::iequals(mark.name, name); };
    if (!is_property || !RE2::FullMatch(name, token) || std::ranges::any_of(marks, is_same) ||
        (type != "string" && type != "integer" && type != "boolean")) {
      throw std::invalid_argument{
          "an x-mcp-header must be a distinct header name, on a string, integer or boolean "
          "property"};
    }
    marks.push_back({path_, name});
  }

  std::vector<std::string> path_;
};

std::string header_value(std::string_view text) {
  const auto is_visible = [](unsigned char c) { return c >= ' ' && c < 0x7F; };
  const bool is_safe = !text.empty() && std::ranges::all_of(text, is_visible) &&
                       !text.starts_with(' ') && !text.ends_with(' ') &&
                       !text.starts_with("=?base64?");
  return is_safe ? std::string{text} : fmt::format("=?base64?{}?=", base64(text));
}

const json::value* argument_at(const json::object& args, std::span<const std::string> path) {
  const json::object* parent = &args;
  for (; parent && path.size() > 1; path = path.subspan(1)) parent = object_in(*parent, path[0]);
  return parent ? parent->if_contains(path[0]) : nullptr;
}

}  // namespace

std::vector<HeaderMark> header_marks_in(const json::object& schema) {
  MarkFinder finder;
  finder.visit_schema(schema, true);
  return std::move(finder.marks);
}

HttpHeaders headers_for_call(std::string_view tool, std::span<const HeaderMark> marks,
                             const json::object& args) {
  HttpHeaders headers{{"Mcp-Name", header_value(tool)}};
  for (const HeaderMark& mark : marks) {
    const json::value* value = argument_at(args, mark.path);
    if (!value || value->is_null()) continue;
    headers.emplace_back("Mcp-Param-" + mark.name, value->is_string()
                                                       ? header_value(value->get_string())
                                                       : header_value(json::serialize(*value)));
  }
  return headers;
}

}  // namespace tenter::mcp
