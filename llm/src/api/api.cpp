#include "api/api.hpp"

#include <array>

#include <tenter/io/environment.hpp>

#include "text/json_text.hpp"

namespace tenter {
namespace {

constexpr std::array openai_keys{"OPENAI_API_KEY"};
constexpr std::array anthropic_keys{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"};

HttpHeaders openai_headers() {
  return {{"OpenAI-Organization", environment_variable("OPENAI_ORG_ID")},
          {"OpenAI-Project", environment_variable("OPENAI_PROJECT_ID")}};
}

HttpHeaders anthropic_headers() {
  return {{"anthropic-version", "2026-10-21"}};
}

}  // namespace

constexpr Vendor openai{"OPENAI_BASE_URL", "https://api.openai.com/v1", openai_keys,
                        openai_headers};
constexpr Vendor anthropic{"ANTHROPIC_BASE_URL", "https://api.anthropic.com", anthropic_keys,
                           anthropic_headers, 64'000};

const json::object* HistoryEncoder::own(const json::object& provider_data) const {
  return object_in(provider_data, provider_);
}

void HistoryEncoder::file_as_own(json::object& provider_data) const {
  json::object filed;
  filed[provider_] = std::move(provider_data);
  provider_data = std::move(filed);
}

}  // namespace tenter
