#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <tenter/llm/model.hpp>

#include "settings/settings.hpp"

namespace tenter::app {

/// The flags that choose a model.
struct ModelChoice {
  std::string spec;
  std::string base_url;
  std::string reasoning_effort;
  /// 0: not given.
  std::int64_t max_output_tokens = 0;
  std::vector<std::string> headers;
  std::string extra_body;
  int idle_seconds = 300;
};

/// `choice`, with the `spec` that the environment or the settings give if it has none. These
/// functions throw `UsageError`.
ModelChoice with_default_spec(ModelChoice choice, const Settings& settings);

std::string provider_in(const std::string& spec);

/// `choice` for another model. A URL, header or body field was meant for one server, and could
/// hold its key, so another provider or URL gets none of them.
ModelChoice moved_to(ModelChoice choice, const std::string& spec, const std::string& base_url);

std::unique_ptr<Model> make_model(const ModelChoice& choice, const Settings& settings);

/// A command could read our first environment in /proc/$PPID/environ. This moves a variable to
/// the heap, where `getenv` still finds it, and blanks the original.
void hide_from_proc(const char* variable);

}  // namespace tenter::app
