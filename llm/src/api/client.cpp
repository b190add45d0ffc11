#include "api/client.hpp"

#include <algorithm>
#include <array>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include <tenter/io/environment.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

namespace tenter {
namespace {

constexpr std::array reserved_fields{"messages", "input", "instructions",
                                     "system",   "tools", "stream"};
constexpr std::array reserved_headers{"Host", "Content-Length", "Transfer-Encoding"};

ApiKey choose_key(const Vendor& vendor, const ModelOptions& options) {
  if (options.api_key)
    return {std::string{trimmed(*options.api_key)}, vendor.key_variables.front()};
  for (const char* variable : vendor.key_variables) {
    std::string value{trimmed(environment_variable(variable))};
    if (!value.empty()) return {std::move(value), variable};
  }
  return {{}, vendor.key_variables.front()};
}

Url base_url_of(const Api& api, const ModelOptions& options, const ApiKey& key) {
  std::string base = options.base_url;
  if (base.empty()) base = environment_variable(api.vendor().base_url_variable);
  if (base.empty() && key.value.empty()) {
    throw std::invalid_argument{fmt::format(
        "no API key: set {}, or give the base URL of a server that needs none", key.variable)};
  }
  Url url = Url::parse(base.empty() ? api.vendor().base_url : base, "the base URL");
  while (url.path.ends_with('/')) url.path.pop_back();
  return url;
}

HttpHeaders headers_of(const Vendor& vendor, const ModelOptions& options, std::string_view key) {
  HttpHeaders headers = vendor.headers();
  headers.emplace_back("Content-Type", "application/json");
  headers.emplace_back("Accept", "text/event-stream");
  if (!key.empty()) headers.emplace_back("Authorization", fmt::format("Bearer {}", key));
  for (const auto& extra : options.headers) {
    const auto is_named = [&](std::string_view name) { return boost::iequals(name, extra.first); };
    if (std::ranges::any_of(reserved_headers, is_named)) {
      throw std::invalid_argument{
          fmt::format("the header {} is Tenter's own to set; leave it out", extra.first)};
    }
    std::erase_if(headers, [&](const auto& header) { return is_named(header.first); });
    headers.emplace_back(extra);
  }
  return headers;
}

/// RFC 7396.
void merge_patch(json::object& target, const json::object& patch) {
  for (const auto& [key, value] : patch) {
    if (value.is_null()) {
      target.erase(key);
    } else if (value.is_object()) {
      json::value& inner = target[key];
      merge_patch(inner.is_object() ? inner.get_object() : inner.emplace_object(),
                  value.get_object());
    } else {
      target[key] = value;
    }
  }
}

std::string serialise_fields(json::object fields, const json::object& extra) {
  for (const char* name : reserved_fields) {
    if (!extra.contains(name)) continue;
    throw std::invalid_argument{
        fmt::format("the body field \"{}\" is Tenter's own to set; leave it out", name)};
  }
  fields["stream"] = true;
  merge_patch(fields, extra);
  std::string text = json::serialize(fields);
  text.pop_back();
  return text;
}

/// One host may serve many makers' models, so the start of the model's name counts too:
/// `google` of `google/gemini-3`, and `claude` of `claude-opus-5`.
std::string provider_of(const Api& api, const Url& url, std::string_view model) {
  return to_utf8(fmt::format("{} {} {}", api.name(), url.host, take_field(model, "/-")));
}

Quirks first_quirks(const Api& api, const Url& url, const ModelOptions& options) {
  Quirks quirks = known_quirks(api.name(), url.host, options.model);
  // Body fields were written for the API that was asked for, so only a refusal moves them.
  if (!options.extra_body.empty()) quirks.needs_responses = false;
  quirks.output_cap_is_default = !options.max_output_tokens;
  quirks.output_cap =
      quirks.output_cap_is_default ? api.vendor().default_output_cap : options.max_output_tokens;
  return quirks;
}

bool is_same_tool(const ToolSpec& one, const ToolSpec& other) {
  return one.name == other.name && one.description == other.description &&
         one.schema == other.schema;
}

}  // namespace

ApiClient::ApiClient(const Api& api, const ModelOptions& options)
    : api_{api},
      options_{options},
      key_{choose_key(api.vendor(), options)},
      base_url_{base_url_of(api, options, key_)},
      known_quirks_{first_quirks(api, base_url_, options)},
      endpoint_{{.url = url_for(api_for(known_quirks_)),
                 .headers = headers_of(api.vendor(), options,
                                       base_url_.credentials.empty() ? key_.value : ""),
                 .ca_file = options.ca_file,
                 .connect_timeout = options.connect_timeout,
                 .idle_timeout = options.idle_timeout}},
      usual_format_{format_for(known_quirks_)} {}

const Api& ApiClient::api_for(const Quirks& quirks) const {
  return quirks.needs_responses ? responses_api() : api_;
}

Url ApiClient::url_for(const Api& api) const {
  Url url = base_url_;
  url.path += api.route(url.path);
  return url;
}

std::shared_ptr<const RequestFormat> ApiClient::format_for(const Quirks& quirks) const {
  const Api& api = api_for(quirks);
  return std::make_shared<const RequestFormat>(RequestFormat{
      .quirks = quirks,
      .api = &api,
      .path = &api == &api_for(known_quirks_) ? "" : url_for(api).path,
      .provider = provider_of(api, base_url_, options_.model),
      .fields = to_utf8(serialise_fields(api.fields(options_, quirks), options_.extra_body)),
      .sends_cache_key =
          quirks.takes_cache_key && !options_.extra_body.contains("prompt_cache_key")});
}

std::shared_ptr<const RequestOpening> ApiClient::opening_for(
    const std::shared_ptr<const RequestFormat>& format, const ConversationSetup& setup) {
  const bool has_same_tools =
      latest_opening_ && latest_opening_->format == format &&
      std::ranges::equal(latest_opening_->tools->given(), setup.tools, is_same_tool);
  if (has_same_tools && latest_opening_->system_prompt == setup.system_prompt)
    return latest_opening_;

  auto opening = std::make_shared<RequestOpening>(RequestOpening{format});
  if (has_same_tools) {
    opening->tools = latest_opening_->tools;
    opening->start = latest_opening_->start;
  } else {
    opening->tools = std::make_shared<const OfferedTools>(setup.tools, format->quirks);
    std::string start = format->fields;
    format->api->append_tool_list(start, opening->tools->offered());
    opening->start = std::make_shared<const std::string>(to_utf8(std::move(start)));
  }
  opening->system_prompt = setup.system_prompt;
  format->api->append_prompt(opening->prompt, setup.system_prompt);
  opening->prompt = to_utf8(std::move(opening->prompt));
  opening->prompt.shrink_to_fit();
  if (!setup.asks_for_summary) latest_opening_ = opening;
  return opening;
}

}  // namespace tenter
