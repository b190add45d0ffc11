#include "setup/model_setup.hpp"

#include <cstring>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>

#include <tenter/llm/api_models.hpp>
#include <tenter/llm/scripted_model.hpp>

#include "commands/exit_code.hpp"
#include "settings/json_file.hpp"
#include "settings/model_entries.hpp"

namespace tenter::app {
namespace {

constexpr std::size_t max_script_bytes = std::size_t{64} << 20U;

std::unique_ptr<Model> load_script(const std::filesystem::path& file) {
  const json::value script = read_json_file(file, max_script_bytes);
  try {
    return std::make_unique<ScriptedModel>(script);
  } catch (const std::invalid_argument& error) {
    throw UsageError{fmt::format("{}: {}", file.string(), error.what())};
  }
}

ModelOptions options_in(const ModelChoice& flags) {
  ModelOptions options{.base_url = flags.base_url};
  if (!flags.reasoning_effort.empty())
    options.reasoning_effort = effort_named(flags.reasoning_effort);
  if (flags.max_output_tokens > 0) options.max_output_tokens = flags.max_output_tokens;
  for (const std::string& header : flags.headers) {
    const auto colon = header.find(':');
    // It may be a key, so it is not quoted.
    if (colon == std::string::npos)
      throw UsageError{R"(a --header has no colon. Write it as "Name: value".)"};
    options.headers[boost::trim_copy(header.substr(0, colon))] =
        boost::trim_copy(header.substr(colon + 1));
  }
  if (flags.extra_body.empty()) return options;
  const json::value body = parse_json(flags.extra_body, "--extra-body");
  if (!body.is_object())
    throw UsageError{R"(--extra-body must be a JSON object, such as {"temperature": 0}.)"};
  options.extra_body = body.get_object();
  return options;
}

}  // namespace

void hide_from_proc(const char* variable) {
  char* original = std::getenv(variable);
  if (!original) return;
  const std::string value = original;
  if (::setenv(variable, value.c_str(), 1) == 0 && std::getenv(variable) != original) {
    std::memset(original, 0, value.size());
  }
}

ModelChoice with_default_spec(ModelChoice choice, const Settings& settings) {
  if (const char* variable = std::getenv("TENTER_MODEL"); choice.spec.empty() && variable)
    choice.spec = variable;
  if (choice.spec.empty()) choice.spec = settings.model;
  if (choice.spec.empty()) {
    throw UsageError{
        R"(no model is chosen. Pass --model openai:NAME, set TENTER_MODEL, or put "model" in the settings.)"};
  }
  return choice;
}

std::string provider_in(const std::string& spec) {
  return boost::to_lower_copy(spec.substr(0, spec.find(':')));
}

ModelChoice moved_to(ModelChoice choice, const std::string& spec, const std::string& base_url) {
  if (provider_in(spec) != provider_in(choice.spec) ||
      (!base_url.empty() && base_url != choice.base_url)) {
    choice.base_url = base_url;
    choice.headers.clear();
    choice.extra_body.clear();
  }
  choice.spec = spec;
  return choice;
}

std::unique_ptr<Model> make_model(const ModelChoice& choice, const Settings& settings) {
  for (const char* key : {"OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"})
    hide_from_proc(key);

  const std::string provider = provider_in(choice.spec);
  const auto configured = settings.providers.find(provider);
  ModelOptions options =
      configured == settings.providers.end() ? ModelOptions{} : configured->second;
  overlay(options, options_in(choice));
  options.model = choice.spec.substr(std::min(provider.size() + 1, choice.spec.size()));
  options.idle_timeout = std::chrono::seconds{choice.idle_seconds};

  if (!options.model.empty()) {
    if (provider == "openai") return std::make_unique<ChatCompletionsModel>(options);
    if (provider == "anthropic") return std::make_unique<MessagesModel>(options);
    if (provider == "responses") return std::make_unique<ResponsesModel>(options);
    if (provider == "script") return load_script(options.model);
  }
  throw UsageError{
      fmt::format("cannot use the model \"{}\". Write openai:NAME, for any server that speaks Chat "
                  "Completions, "
                  "anthropic:NAME, responses:NAME or script:FILE.",
                  choice.spec)};
}

}  // namespace tenter::app
