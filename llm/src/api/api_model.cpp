#include <algorithm>
#include <array>

#include "api/client.hpp"
#include "api/encoding.hpp"
#include "api/sent_images.hpp"
#include "log/log.hpp"
#include "retry/retry.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

/// Each changes the request in a way that no earlier one did, so few are ever needed.
constexpr int max_adaptations = 12;
/// Some servers answer an image with a bare 500. After so many in a row, it is worth asking
/// without.
constexpr int suspicious_failures = 3;
/// In a reply's `provider_data`: the provider that has refused the reasoning before this reply.
constexpr std::string_view refused_reasoning_key = "refused_earlier_reasoning";

class ApiConversation final : public Conversation {
 public:
  ApiConversation(ApiClient& client, const ConversationSetup& setup)
      : client_{client}, opening_{client.opening_for(client.usual_format(), setup)} {
    if (format().sends_cache_key && !setup.session_id.empty())
      append_field(ending_, R"(,"prompt_cache_key":)", setup.session_id);
    ending_ += '}';
  }

  Task<Reply> reply_to(History history, ReplyListener& listener) override {
    if (images_) images_->forget_suspicion();
    has_repeated_ = false;
    for (int adaptations = 0;; ++adaptations) {
      encode(history);
      const std::array<std::string_view, 5> body{*opening_->start, opening_->prompt,
                                                 encoder_->text(), encoder_->closing(), ending_};
      const HttpRequest request{.body = body, .path = format().path};
      const auto decoder = format().api->decoder(listener);
      try {
        Reply reply = co_await stream_reply(client_.endpoint(), request, *decoder, client_.key());
        accept(reply.message);
        co_return reply;
      } catch (const ServerError& refusal) {
        explain_if_misled(refusal);
        if (adaptations == max_adaptations || !adapt_to(refusal, history)) throw;
      }
    }
  }

 private:
  [[nodiscard]] const RequestFormat& format() const { return *opening_->format; }

  void encode(History history) {
    const auto has_images = [](const MessagePtr& message) { return !message->images.empty(); };
    if (!images_ && std::ranges::any_of(history.subspan(encoded_), has_images))
      images_ = std::make_unique<SentImages>();
    if (images_ && images_->choose(history, encoded_, format().quirks, format().provider))
      encoder_ = nullptr;
    if (!encoder_) start_encoding(history);
    for (; encoded_ < history.size(); ++encoded_) {
      const Message& message = *history[encoded_];
      if (message.images.empty()) {
        encoder_->append(message, encoded_ >= reasoning_from_);
      } else {
        encoder_->append(images_->as_sent(message, encoded_), false);
      }
    }
    encoder_->flush();
  }

  void start_encoding(History history) {
    encoder_ = format().api->encoder(
        format().provider,
        {std::string_view{*opening_->start}.substr(format().fields.size()), opening_->prompt},
        format().quirks);
    encoded_ = 0;
    for (std::size_t i = reasoning_from_; i < history.size(); ++i) {
      if (string_in(history[i]->provider_data, refused_reasoning_key) == format().provider)
        reasoning_from_ = i;
    }
  }

  /// Returns whether the request, which it may change, is worth sending again.
  bool adapt_to(const ServerError& refusal, History history) {
    if (!refusal.partial->message.text.empty()) return false;  // The listener has heard it.
    auto quirks = image_quirks_after(
        refusal, format().quirks, images_ ? images_->load() : ImageLoad{}, encoder_->text().size());
    if (!quirks) {
      quirks = quirks_after(refusal, format().api->name(), format().quirks,
                            opening_->tools->offered().size());
    }
    if (quirks) {
      take_on(*quirks, refusal);
      return true;
    }
    if (!encoder_->has_reasoning() || !refuses_earlier_reasoning(refusal))
      return images_ && leave_out_images(refusal, history);
    encoder_ = nullptr;
    reasoning_from_ = encoded_;
    has_dropped_reasoning_ = true;
    return true;
  }

  /// An image stays in the history, so one that is refused would otherwise fail every later run.
  bool leave_out_images(const ServerError& refusal, History history) {
    failures_ = refusal.status == 500 ? failures_ + 1 : 0;
    if (failures_ < suspicious_failures) {
      if (images_->load().count == 0 || !may_be_about_images(refusal)) return false;
      // A gateway's passing failure looks the same, and must not cost the session its images.
      if (!mentions_images(refusal) && !std::exchange(has_repeated_, true)) return true;
    }
    has_repeated_ = false;
    return images_->suspect_more(history);
  }

  void take_on(const Quirks& quirks, const ServerError& refusal) {
    if (quirks.needs_responses != format().quirks.needs_responses) moved_after_ = refusal.what();
    if (quirks.refuses_images != format().quirks.refuses_images)
      log_warning("the model takes no images, so it is only told that there are some");
    if (quirks.output_cap != format().quirks.output_cap && !quirks.output_cap_is_default)
      log_warning("the output limit falls to {} tokens, the most that this model writes",
                  quirks.output_cap.value());
    encoder_ = nullptr;
    opening_ = client_.opening_for(client_.format_for(quirks),
                                   {opening_->system_prompt, opening_->tools->given()});
    // A cap that made room for one long prompt is of no use to other sessions.
    has_own_cap_ |= refusal.kind == ModelError::Kind::context_overflow;
    has_new_format_ = true;
  }

  /// A gateway can pass on a pointer to a route that it does not have.
  void explain_if_misled(const ServerError& refusal) const {
    if (moved_after_.empty() || (refusal.status != 404 && refusal.status != 405)) return;
    throw reworded(refusal, fmt::format("{}, and it has no route for Responses (HTTP {}); enable "
                                        "that in the gateway, or choose another model",
                                        moved_after_, refusal.status));
  }

  void accept(Message& reply) {
    encoder_->claim(reply);
    opening_->tools->restore_names(reply.calls);
    if (std::exchange(has_dropped_reasoning_, false))
      reply.provider_data[refused_reasoning_key] = format().provider;
    if (images_ && images_->confirm_suspicion(reply, format().provider))
      log_warning("the model's server refused an image, so the model is only told of it");
    failures_ = 0;
    if (std::exchange(has_new_format_, false)) {
      if (!has_own_cap_) client_.remember(opening_->format);
      moved_after_.clear();
    }
  }

  ApiClient& client_;
  std::shared_ptr<const RequestOpening> opening_;
  std::unique_ptr<HistoryEncoder> encoder_;
  /// Null until the history has an image.
  std::unique_ptr<SentImages> images_;
  std::string ending_;
  std::size_t encoded_ = 0;
  /// The first message whose reasoning goes back.
  std::size_t reasoning_from_ = 0;

  bool has_own_cap_ = false;

  // What refusals have changed since the last reply.
  std::string moved_after_;
  bool has_new_format_ = false;
  bool has_dropped_reasoning_ = false;
  /// A request with these images has been sent a second time.
  bool has_repeated_ = false;
  int failures_ = 0;
};

}  // namespace

struct ApiModel::Impl : ApiClient {
  using ApiClient::ApiClient;
};

ApiModel::ApiModel(const Api& api, const ModelOptions& options)
    : impl_{std::make_unique<Impl>(api, options)},
      info_{&api.vendor() == &anthropic ? "anthropic" : "openai", options.model,
            impl_->base_url().host, impl_->base_url().port} {}

ApiModel::~ApiModel() = default;

void ApiModel::trim() {
  impl_->endpoint().close_stale_connections();
}

std::unique_ptr<Conversation> ApiModel::open(const ConversationSetup& setup) {
  return std::make_unique<ApiConversation>(*impl_, setup);
}

}  // namespace tenter
