#pragma once

#include <optional>

#include "core/calls.hpp"

namespace tenter {

struct detail::InvocationData {
  std::string name;
  json::object args;
  CallOrigin origin;
  /// Absent for a call outside a session, and for an unknown tool.
  std::optional<Tool> tool;
  mutable std::string problem;
  /// Without a tool, these are worked out when first asked for.
  mutable std::optional<Effects> effects;
  bool mended = false;
  mutable std::unique_ptr<const FileEdit> edit;
  /// Without a tool, this too.
  mutable std::shared_ptr<const shell::Analysis> analysis;
  mutable std::vector<HiddenFiles> hidden_files;
  mutable bool opens_control_files = false;
  mutable std::vector<std::filesystem::path> scanned_paths;
  mutable std::vector<FrozenFiles> frozen_files;
  mutable std::weak_ptr<ChangeStage> stage;
  mutable std::weak_ptr<CommandContext> command_context;
  /// Set once the arguments have been searched for secrets; to null if they hold none.
  mutable std::optional<std::shared_ptr<const InvocationData>> redacted;

  static const InvocationData& of(const Invocation& call) { return *call.data_; }
};

/// Makes the analysis that `parsed_command` then gives. With `use_disk` it blocks.
void analyse_commands(const Invocation& call, bool use_disk);

}  // namespace tenter
