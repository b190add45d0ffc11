#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>

#include <tenter/tools/tool.hpp>

#include "core/calls.hpp"
#include "core/standard_names.hpp"
#include "core/tool_definition.hpp"
#include "text/portable_name.hpp"

namespace tenter {
namespace {

Task<ToolResult> call_directly(Tool tool, json::object args) {
  const Invocation call = co_await prepare_call(std::move(tool), std::move(args), {});
  if (!problem_with(call).empty()) co_return ToolResult::error(problem_with(call));
  if (auto refusal = leaves_workspace(call)) co_return ToolResult::error(std::move(*refusal));
  co_return co_await execute_call(call);
}

}  // namespace

Tool::Tool(std::string name, const std::string& description, const json::value& schema,
           Handler handler, ToolOptions options) {
  try {
    if (!is_portable_name(short_form(name))) {
      throw std::invalid_argument{"a name is 1 to 64 letters, digits, _ or -"};
    }
    if (!schema.is_object()) throw std::invalid_argument{"its schema must be a JSON object"};
    if (!handler) throw std::invalid_argument{"it needs a handler"};
    definition_ = std::make_shared<const detail::ToolDefinition>(detail::ToolDefinition{
        name, InternedText{description}, InternedText{json::serialize(schema)}, Schema(schema),
        std::move(handler), std::move(options)});
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument{
        fmt::format("cannot define the tool \"{}\": {}", name, error.what())};
  }
}

const std::string& Tool::name() const {
  return definition_->name;
}

Task<ToolResult> Tool::call(json::object args) const {
  return call_directly(*this, std::move(args));
}

ToolSet::ToolSet(std::initializer_list<Tool> tools) {
  for (const Tool& tool : tools) add(tool);
}

ToolSet& ToolSet::add(Tool tool) {
  const Tool* present = find(tool.name());
  if (present && tool.name() != fetch_tool) {
    throw std::invalid_argument{
        fmt::format("there is a tool named \"{}\" already; choose another name", tool.name())};
  }
  std::vector<Tool> tools(all().begin(), all().end());
  if (present) tools.erase(tools.begin() + (present - all().data()));
  tools.push_back(std::move(tool));
  tools_ = std::make_shared<const std::vector<Tool>>(std::move(tools));
  return *this;
}

const Tool* ToolSet::find(std::string_view name) const {
  const auto tools = all();
  const auto found = std::ranges::find(tools, name, &Tool::name);
  return found == tools.end() ? nullptr : &*found;
}

std::span<const Tool> ToolSet::all() const {
  return tools_ ? std::span{*tools_} : std::span<const Tool>{};
}

}  // namespace tenter
