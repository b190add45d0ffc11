#include <algorithm>
#include <array>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "api/api.hpp"
#include "api/encoding.hpp"
#include "process/environment.hpp"
#include "stream/reply_reader.hpp"
#include "text/slices.hpp"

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

Url url_of(const Api& api, const ModelOptions& options, const ApiKey& key) {
  std::string base = options.base_url;
  if (base.empty()) base = environment_variable(api.vendor().base_url_variable);
  if (base.empty() && key.value.empty()) {
    throw std::invalid_argument{fmt::format(
        "no API key: set {}, or give the base URL of a server that needs none", key.variable)};
  }
  Url url = Url::parse(base.empty() ? api.vendor().base_url : base, "the base URL");
  while (url.path.ends_with('/')) url.path.pop_back();
  url.path += api.route(url.path);
  return url;
}

Headers headers_of(const Vendor& vendor, const ModelOptions& options, std::string_view key) {
  Headers headers = vendor.headers();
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

/// The request's start, up to its preamble.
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

/// Whose opaque data a model can read. One host may serve many makers' models, so the start of the
/// model's name counts too: `google` of `google/gemini-3`, and `claude` of `claude-opus-5`.
std::string provider_of(const Api& api, const Url& url, std::string_view model) {
  return to_utf8(fmt::format("{} {} {}", api.name(), url.host, take_field(model, "/-")));
}

/// What all conversations with one model share.
struct Client {
  Client(const Api& wire_format, const ModelOptions& options)
      : api{wire_format},
        key{choose_key(api.vendor(), options)},
        url{url_of(api, options, key)},
        endpoint{
            {.url = url,
             .headers = headers_of(api.vendor(), options, url.credentials.empty() ? key.value : ""),
             .ca_file = options.ca_file,
             .connect_timeout = options.connect_timeout,
             .idle_timeout = options.idle_timeout}},
        provider{provider_of(api, url, options.model)} {
    const bool is_vendors_server = url.host == Url::parse(api.vendor().base_url, {}).host;
    fields = to_utf8(serialise_fields(api.fields(options, is_vendors_server), options.extra_body));
    sends_cache_key = is_vendors_server && api.vendor().takes_cache_key &&
                      !options.extra_body.contains("prompt_cache_key");
  }

  const Api& api;
  ApiKey key;
  Url url;
  HttpEndpoint endpoint;
  std::string provider;
  std::string fields;
  bool sends_cache_key = false;
};

class ApiConversation final : public Conversation {
 public:
  ApiConversation(Client& client, std::shared_ptr<const std::string> opening,
                  std::string_view session_id)
      : client_{client},
        opening_{std::move(opening)},
        encoder_{client.api.encoder(client.provider,
                                    std::string_view{*opening_}.substr(client.fields.size()))} {
    if (client.sends_cache_key && !session_id.empty())
      append_field(ending_, R"(,"prompt_cache_key":)", session_id);
    ending_ += '}';
  }

  Task<Reply> reply_to(History history, ReplyListener& listener) override {
    while (true) {
      for (const MessagePtr& message : history.subspan(encoded_)) encoder_->append(*message);
      encoded_ = history.size();
      const std::array<std::string_view, 4> request{*opening_, encoder_->text(),
                                                    encoder_->closing(), ending_};
      const auto decoder = client_.api.decoder(listener);
      try {
        Reply reply = co_await stream_reply(client_.endpoint, request, *decoder, client_.key);
        encoder_->claim(reply.message);
        co_return reply;
      } catch (const ModelError& error) {
        if (!encoder_->starts_over_after(error)) throw;
        encoded_ = 0;
      }
    }
  }

 private:
  Client& client_;
  std::shared_ptr<const std::string> opening_;
  std::unique_ptr<HistoryEncoder> encoder_;
  std::string ending_;
  std::size_t encoded_ = 0;
};

}  // namespace

struct ApiModel::Impl : Client {
  using Client::Client;

  /// A host's sessions mostly have the same prompt and tools, and so share these bytes.
  std::shared_ptr<const std::string> latest_opening;
};

ApiModel::ApiModel(const Api& api, const ModelOptions& options)
    : impl_{std::make_unique<Impl>(api, options)} {}

ApiModel::~ApiModel() = default;

void ApiModel::trim() {
  impl_->endpoint.close_stale_connections();
}

std::unique_ptr<Conversation> ApiModel::open(const ConversationSetup& setup) {
  std::string opening = impl_->fields;
  impl_->api.append_preamble(opening, setup);
  opening = to_utf8(std::move(opening));
  if (!impl_->latest_opening || *impl_->latest_opening != opening)
    impl_->latest_opening = std::make_shared<const std::string>(std::move(opening));
  return std::make_unique<ApiConversation>(*impl_, impl_->latest_opening, setup.session_id);
}

}  // namespace tenter
