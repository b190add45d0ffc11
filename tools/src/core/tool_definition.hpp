#pragma once

#include <tenter/tools/tool.hpp>

#include "core/interned.hpp"
#include "core/schema.hpp"
#include "core/session_link.hpp"

namespace tenter {
struct Subagent;
}  // namespace tenter

namespace tenter::detail {

struct ToolDefinition {
  std::string name;
  InternedText description;
  InternedText schema_text;
  Schema schema;
  Tool::Handler handler;
  ToolOptions options;
  /// See `tenter::stages_changes`.
  bool stages_changes = false;
  /// Amends the declared effects by what only the session knows. It may be empty.
  std::function<Task<>(const json::object& args, std::shared_ptr<SessionLink>, Effects&)>
      in_session;
  /// A host's client runs its calls, so it needs no `handler`. Its `schema` is a bounded one.
  bool is_clients = false;
  /// The runtime carries these out too: it puts the call to a person, or runs one of `subagents`.
  bool asks_user = false;
  std::shared_ptr<const std::vector<Subagent>> subagents;
  /// Rewrites arguments that a model has learnt from other agents' tools. It may be null.
  Schema::Translation translate = nullptr;

  static const ToolDefinition& of(const Tool& tool) { return *tool.definition_; }
  static Tool tool_of(ToolDefinition definition) {
    return Tool{std::make_shared<const ToolDefinition>(std::move(definition))};
  }
  /// Their names must differ.
  static ToolSet set_of(std::vector<Tool> tools) {
    ToolSet set;
    set.tools_ = std::make_shared<const std::vector<Tool>>(std::move(tools));
    return set;
  }
};

}  // namespace tenter::detail
