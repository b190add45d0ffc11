#include "setup/model_setup.hpp"

#include <cstring>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include <tenter/llm/chat_completions_model.hpp>
#include <tenter/llm/scripted_model.hpp>

#include "commands/exit_code.hpp"
#include "settings/json_file.hpp"

namespace tenter::app {
namespace {

constexpr std::size_t max_script_bytes = std::size_t{64} << 20U;

/// A command could read our first environment in /proc/$PPID/environ. This moves a variable to
/// the heap, where `getenv` still finds it, and blanks the original.
void hide_from_proc(const char* variable) {
  char* original = std::getenv(variable);
  if (!original) return;
  const std::string value = original;
  if (::setenv(variable, value.c_str(), 1) == 0 && std::getenv(variable) != original) {
    std::memset(original, 0, value.size());
  }
}

std::unique_ptr<Model> load_script(const std::filesystem::path& file) {
  const json::value script = read_json_file(file, max_script_bytes);
  try {
    return std::make_unique<ScriptedModel>(script);
  } catch (const std::invalid_argument& error) {
    throw UsageError{fmt::format("{}: {}", file.string(), error.what())};
  }
}

}  // namespace

std::unique_ptr<Model> make_model(const ModelChoice& choice, const Settings& settings) {
  for (const char* key : {"OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"})
    hide_from_proc(key);

  std::string spec = choice.spec;
  if (const char* variable = std::getenv("TENTER_MODEL"); spec.empty() && variable) spec = variable;
  const std::filesystem::path folder = spec.empty() ? settings.model_folder : "";
  if (spec.empty()) spec = settings.model;
  if (spec.empty()) {
    throw UsageError{
        R"(no model is chosen. Pass --model openai:NAME, set TENTER_MODEL, or put "model" in the settings.)"};
  }

  const auto colon = spec.find(':');
  const std::string provider = spec.substr(0, colon);
  const std::string name = colon == std::string::npos ? "" : spec.substr(colon + 1);
  if (!name.empty() && boost::algorithm::iequals(provider, "script"))
    return load_script(folder / name);
  if (!name.empty() && boost::algorithm::iequals(provider, "openai")) {
    return std::make_unique<ChatCompletionsModel>(
        ModelOptions{.model = name,
                     .base_url = choice.base_url,
                     .idle_timeout = std::chrono::seconds{choice.idle_seconds}});
  }
  throw UsageError{
      fmt::format("cannot use the model \"{}\". Write openai:NAME, for any server that "
                  "speaks Chat Completions, or script:FILE.",
                  spec)};
}

}  // namespace tenter::app
