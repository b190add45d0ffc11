#include "assembly/model_setup.hpp"

#include <cstring>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>

#include <tenter/llm/api_models.hpp>
#include <tenter/llm/scripted_model.hpp>

#include "input/json_file.hpp"
#include "input/usage_error.hpp"
#include "settings/model_entries.hpp"

namespace tenter {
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

}  // namespace

std::string name_or_default(std::string name, const Settings& settings) {
  if (const char* variable = std::getenv("TENTER_MODEL"); name.empty() && variable) name = variable;
  if (name.empty()) name = settings.model;
  if (name.empty()) {
    throw UsageError{
        R"(no model is chosen. Pass --model openai:NAME, set TENTER_MODEL, or put "model" in the settings.)"};
  }
  return name;
}

std::string provider_in(const std::string& name) {
  return boost::to_lower_copy(name.substr(0, name.find(':')));
}

ModelOptions moved_to(ModelOptions options, const std::string& base_url) {
  options.base_url = base_url;
  options.api_key.reset();
  options.headers.clear();
  options.extra_body.clear();
  return options;
}

std::unique_ptr<Model> make_model(const std::string& name, const ModelOptions& given,
                                  const Settings& settings) {
  const std::string provider = provider_in(name);
  const auto configured = settings.providers.find(provider);
  ModelOptions options =
      configured == settings.providers.end() ? ModelOptions{} : configured->second;
  overlay(options, given);
  options.model = name.substr(std::min(provider.size() + 1, name.size()));
  // No settings file has these.
  options.api_key = given.api_key;
  options.ca_file = given.ca_file;
  options.connect_timeout = given.connect_timeout;
  options.idle_timeout = given.idle_timeout;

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
                  name)};
}

std::optional<Price> price_of(const std::string& name, const Settings& settings) {
  const auto found = settings.prices.find(usual_spelling(name));
  return found == settings.prices.end() ? std::nullopt : std::optional{found->second};
}

std::vector<OfferedModel> make_models(const std::string& name, const ModelOptions& given,
                                      const std::string& provider, const Settings& settings) {
  std::vector<OfferedModel> models;
  const auto add = [&](const std::string& one) {
    if (std::ranges::count(models, one, &OfferedModel::name) > 0) return;
    const ModelOptions options = provider_in(one) == provider ? given : moved_to(given, "");
    models.push_back({one, make_model(one, options, settings), price_of(one, settings)});
  };
  add(usual_spelling(name));
  std::ranges::for_each(settings.models, add);
  return models;
}

}  // namespace tenter
