#pragma once

#include <memory>
#include <string>

#include <tenter/llm/model.hpp>

#include "settings/settings.hpp"

namespace tenter::app {

/// The flags that choose a model.
struct ModelChoice {
  std::string spec;
  std::string base_url;
  int idle_seconds = 300;
};

/// Throws `UsageError`.
std::unique_ptr<Model> make_model(const ModelChoice& choice, const Settings& settings);

}  // namespace tenter::app
