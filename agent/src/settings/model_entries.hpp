#pragma once

#include <string>
#include <string_view>

#include <tenter/llm/api_models.hpp>
#include <tenter/llm/price.hpp>

#include "input/field.hpp"

namespace tenter {

/// In lower case. Throws `UsageError`.
std::string effort_named(std::string_view name);

/// Reads one entry of `providers`.
ModelOptions read_provider(const Field& entry);

/// Reads one entry of `prices`.
Price read_price(const Field& entry);

/// `PROVIDER:NAME`, with the provider in lower case.
std::string usual_spelling(std::string_view model);

/// What `later` sets of the keys of such an entry wins.
void overlay(ModelOptions& options, const ModelOptions& later);

}  // namespace tenter
