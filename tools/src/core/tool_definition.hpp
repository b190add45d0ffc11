#pragma once

#include <tenter/tools/tool.hpp>

#include "core/schema.hpp"

namespace tenter::detail {

struct ToolDefinition {
  std::string name;
  std::string description;
  std::string schema_text;
  Schema schema;
  Tool::Handler handler;
  ToolOptions options;

  static const ToolDefinition& of(const Tool& tool) { return *tool.definition_; }
};

}  // namespace tenter::detail
