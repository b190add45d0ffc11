#include "settings/model_entries.hpp"

#include <algorithm>
#include <array>

#include <boost/algorithm/string/case_conv.hpp>
#include <fmt/ranges.h>

namespace tenter {

std::string effort_named(std::string_view name) {
  static constexpr std::array efforts{"none", "minimal", "low", "medium", "high", "xhigh", "max"};
  std::string effort = boost::to_lower_copy(std::string{name});
  if (std::ranges::count(efforts, effort) > 0) return effort;
  throw UsageError{fmt::format("\"{}\" is not a reasoning effort; use one of {}", name,
                               fmt::join(efforts, ", "))};
}

ModelOptions read_provider(const Field& entry) {
  entry.allow_only({"baseUrl", "reasoningEffort", "maxOutputTokens", "headers", "extraBody"});
  ModelOptions options;
  if (const auto field = entry.find("baseUrl")) options.base_url = field->text();
  if (const auto field = entry.find("reasoningEffort")) {
    const std::string name = field->text();
    options.reasoning_effort = field->checked([&] { return effort_named(name); });
  }
  if (const auto field = entry.find("maxOutputTokens")) options.max_output_tokens = field->count();
  if (const auto field = entry.find("extraBody")) options.extra_body = field->object();
  if (const auto field = entry.find("headers")) {
    for (const auto& header : field->object()) {
      const auto value = field->find(header.key());
      options.headers[header.key()] = value ? value->text() : "";
    }
  }
  return options;
}

Price read_price(const Field& entry) {
  entry.allow_only({"input", "cachedInput", "cacheWrite", "output"});
  Price price{entry.at("input").dollars(), entry.at("output").dollars()};
  if (const auto field = entry.find("cachedInput")) price.cached_input = field->dollars();
  if (const auto field = entry.find("cacheWrite")) price.cache_write = field->dollars();
  return price;
}

std::string usual_spelling(std::string_view model) {
  const std::string provider{model.substr(0, model.find(':'))};
  return boost::to_lower_copy(provider).append(model.substr(provider.size()));
}

void overlay(ModelOptions& options, const ModelOptions& later) {
  if (!later.base_url.empty()) options.base_url = later.base_url;
  if (!later.reasoning_effort.empty()) options.reasoning_effort = later.reasoning_effort;
  if (later.max_output_tokens) options.max_output_tokens = later.max_output_tokens;
  for (const auto& [key, value] : later.extra_body) options.extra_body[key] = value;
  for (const auto& header : later.headers) {
    std::erase_if(options.headers,
                  [&](const auto& earlier) { return boost::iequals(earlier.first, header.first); });
    options.headers.insert(header);
  }
}

}  // namespace tenter
