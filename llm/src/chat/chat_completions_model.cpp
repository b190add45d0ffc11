#include <array>

#include <tenter/llm/chat_completions_model.hpp>

#include "chat/chat_decoder.hpp"
#include "chat/chat_encoder.hpp"
#include "process/environment.hpp"
#include "stream/reply_reader.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

constexpr const char* key_variable = "OPENAI_API_KEY";
constexpr const char* default_base_url = "https://api.openai.com/v1";

ApiKey choose_key(const ModelOptions& options) {
  const std::string key = options.api_key.value_or(environment_variable(key_variable));
  return {std::string{trimmed(key)}, key_variable};
}

Url completions_url(const ModelOptions& options, const ApiKey& key) {
  std::string base = options.base_url;
  if (base.empty()) base = environment_variable("OPENAI_BASE_URL");
  if (base.empty() && key.value.empty()) {
    throw std::invalid_argument{
        "no API key: set OPENAI_API_KEY, or give the base URL of a server that needs none"};
  }
  Url url = Url::parse(base.empty() ? default_base_url : base, "the base URL");
  while (url.path.ends_with('/')) url.path.pop_back();
  url.path += "/chat/completions";
  return url;
}

HttpEndpointOptions endpoint_options(const ModelOptions& options, const ApiKey& key) {
  HttpEndpointOptions endpoint{
      .url = completions_url(options, key),
      .headers = {{"Content-Type", "application/json"},
                  {"Accept", "text/event-stream"},
                  {"OpenAI-Organization", environment_variable("OPENAI_ORG_ID")},
                  {"OpenAI-Project", environment_variable("OPENAI_PROJECT_ID")}},
      .ca_file = options.ca_file,
      .connect_timeout = options.connect_timeout,
      .idle_timeout = options.idle_timeout};
  if (!key.value.empty() && endpoint.url.credentials.empty()) {
    endpoint.headers.emplace_back("Authorization", "Bearer " + key.value);
  }
  return endpoint;
}

class ChatConversation final : public Conversation {
 public:
  ChatConversation(HttpEndpoint& endpoint, const ApiKey& key,
                   std::shared_ptr<const std::string> opening)
      : endpoint_{endpoint}, key_{key}, opening_{std::move(opening)} {}

  Task<Reply> reply_to(History history, ReplyListener& listener) override {
    for (const MessagePtr& message : history.subspan(encoded_count_)) {
      if (encoded_count_++ > 0) encoded_ += ',';
      append_chat_message(encoded_, *message);
    }
    const std::array<std::string_view, 3> request{*opening_, encoded_, chat_request_ending};
    ChatDecoder decoder{listener};
    co_return co_await stream_reply(endpoint_, request, decoder, key_);
  }

 private:
  HttpEndpoint& endpoint_;
  const ApiKey& key_;
  std::shared_ptr<const std::string> opening_;
  std::string encoded_;
  std::size_t encoded_count_ = 0;
};

}  // namespace

struct ChatCompletionsModel::Impl {
  explicit Impl(ModelOptions options)
      : key{choose_key(options)},
        endpoint{endpoint_options(options, key)},
        name{std::move(options.model)} {}

  ApiKey key;
  HttpEndpoint endpoint;
  std::string name;
  /// A host's sessions mostly have the same prompt and tools, and so share these bytes.
  std::shared_ptr<const std::string> latest_opening;
};

ChatCompletionsModel::ChatCompletionsModel(ModelOptions options)
    : impl_{std::make_unique<Impl>(std::move(options))} {}

ChatCompletionsModel::~ChatCompletionsModel() = default;

std::unique_ptr<Conversation> ChatCompletionsModel::open(const ConversationSetup& setup) {
  std::string opening = chat_request_opening(impl_->name, setup);
  if (!impl_->latest_opening || *impl_->latest_opening != opening) {
    impl_->latest_opening = std::make_shared<const std::string>(std::move(opening));
  }
  return std::make_unique<ChatConversation>(impl_->endpoint, impl_->key, impl_->latest_opening);
}

}  // namespace tenter
