#include "stream/reply_reader.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "retry/api_error.hpp"
#include "retry/retry.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

using Kind = ModelError::Kind;

constexpr std::size_t max_stream_bytes = std::size_t{128} << 20U;
/// What a piece counts beside its bytes, so that tiny chunks reach the limit as soon as large ones.
constexpr std::size_t chunk_bytes = 32;
/// An event has at least a token, and no model writes so many.
constexpr std::size_t max_events = 500'000;
constexpr std::size_t max_error_bytes = 16'384;
/// Local servers take placeholders such as "none", which are words and not secrets.
constexpr std::size_t min_secret_length = 8;

void mask(const ApiKey& key, std::string& text) {
  if (key.value.size() >= min_secret_length)
    boost::algorithm::replace_all(text, key.value, "[key]");
}

class ReplyReader final : public ResponseReader {
 public:
  ReplyReader(ReplyDecoder& decoder, const ApiKey& key) : decoder_{decoder}, key_{key} {}

  void on_head(const ResponseHead& head) override {
    status_ = head.status();
    if (refused()) advice_ = RetryAdvice::from(head);
  }

  void on_body(std::string_view bytes) override {
    received_ += bytes.size() + chunk_bytes;
    if (received_ > max_stream_bytes) throw std::length_error{"the stream is larger than 128 MiB"};
    if (received_ - received_at_event_ > 2 * SseParser::max_event_bytes)
      throw std::length_error{"the stream has had no event for 32 MiB"};
    const std::string_view whole = bytes;
    while (!refused() && !decoder_.ended()) {
      const auto event = events_.next(bytes);
      if (!event) break;
      if (++events_seen_ > max_events) throw_too_large();
      received_at_event_ = received_;
      decoder_.decode(*event);
    }
    if (events_seen_ == 0) other_body_ += whole.substr(0, max_error_bytes - other_body_.size());
  }

  [[nodiscard]] bool satisfied() const override {
    return refused() ? other_body_.size() == max_error_bytes : decoder_.ended();
  }

  [[nodiscard]] bool refused() const { return status_ >= 300; }

  Reply finish() {
    mask(key_, other_body_);  // Quoting it could cut the key in two.
    if (refused()) throw error_from_response(status_, other_body_, advice_, key_.variable);
    if (!decoder_.ended()) {
      if (const auto event = events_.finish()) {
        ++events_seen_;
        decoder_.decode(*event);
      }
    }
    if (events_seen_ == 0) reject_other_body();
    return decoder_.finish();
  }

 private:
  void reject_other_body() const {
    const std::string_view body = trimmed(other_body_);
    if (body.empty() || body.starts_with(':')) return;  // A stream after all, cut short.
    if (const auto object = parse_object(body); object && object->contains("error")) {
      throw error_from_event(*object);
    }
    throw ModelError{Kind::permanent,
                     fmt::format("the server's answer is not an event stream ({}); check the base "
                                 "URL, and that the server can stream",
                                 preview(body))};
  }

  ReplyDecoder& decoder_;
  const ApiKey& key_;
  SseParser events_;
  unsigned status_ = 0;
  RetryAdvice advice_;
  std::size_t received_ = 0;
  std::size_t received_at_event_ = 0;
  std::size_t events_seen_ = 0;
  std::string other_body_;
};

Task<Reply> read_reply(HttpEndpoint& endpoint, const HttpRequest& request, ReplyReader& reader) {
  try {
    co_await endpoint.send(request, reader);
  } catch (const HttpError& error) {
    // A refusal stands even if its body broke off.
    if (!reader.refused()) {
      throw ModelError{error.transient() ? Kind::transient : Kind::permanent, error.what()};
    }
  } catch (const std::length_error& error) {
    throw ModelError{Kind::permanent, fmt::format("{}; check the model's server", error.what())};
  }
  co_return reader.finish();
}

}  // namespace

Task<Reply> stream_reply(HttpEndpoint& endpoint, const HttpRequest& request, ReplyDecoder& decoder,
                         const ApiKey& key) {
  ReplyReader reader{decoder, key};
  try {
    co_return co_await read_reply(endpoint, request, reader);
  } catch (ModelError& error) {
    std::string message = error.what();
    mask(key, message);
    error = reworded(error, message);
    error.partial = std::make_shared<const Reply>(decoder.partial());
    throw;
  }
}

}  // namespace tenter
