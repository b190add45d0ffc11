#pragma once

#include <memory>
#include <string>

#include <tenter/agent/equipment.hpp>
#include <tenter/llm/api_models.hpp>

#include "settings/settings.hpp"

// A model's name is `PROVIDER:NAME`. These functions throw `UsageError`.
namespace tenter {

/// `name`; or, if that is empty, the one that the environment or the settings give.
std::string name_or_default(std::string name, const Settings& settings);

std::string provider_in(const std::string& name);

/// `options` for another server. A URL, key, header or body field was meant for one server, so
/// another gets none of them.
ModelOptions moved_to(ModelOptions options, const std::string& base_url);

/// `given` win over the settings.
std::unique_ptr<Model> make_model(const std::string& name, const ModelOptions& given,
                                  const Settings& settings);

std::optional<Price> price_of(const std::string& name, const Settings& settings);

/// The model `name`, and then the others in the setting `models`. `given` is for the server of
/// `provider` alone.
std::vector<OfferedModel> make_models(const std::string& name, const ModelOptions& given,
                                      const std::string& provider, const Settings& settings);

}  // namespace tenter
