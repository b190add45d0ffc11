#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <tenter/runtime/run_agent.hpp>

namespace tenter {

/// A model that a hosted session may ask for by its name.
struct OfferedModel {
  std::string name;
  std::shared_ptr<Model> model;
  std::optional<Price> price;
};

/// What one run works with: the arguments of `run_agent`.
struct Equipment {
  Model* model = nullptr;
  ToolSet tools;
  /// A host sets `emitter`. There, if the guard asks and has no approver, the run waits for
  /// `SessionHost::answer`.
  RunOptions options;
  /// Keeps alive what the pointers refer to. Hold it until the run has ended.
  std::shared_ptr<const void> owner;

  // For a host, whose sessions can each have a `SessionAgent`.

  /// Of `model`, for the tenant's usage.
  std::string model_name;
  /// The others that a session may choose. Null: none.
  std::shared_ptr<const std::vector<OfferedModel>> other_models;
  /// What stays of `options.system_prompt` when a session brings its own. Absent: all of it.
  std::optional<std::string> fixed_prompt;
  /// Commands bypass the proxy, so no rule for a host can hold.
  bool has_open_network = false;
};

}  // namespace tenter
