#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenter/llm/api_models.hpp>

#include "stream/reply_decoder.hpp"

namespace tenter {

using Headers = std::vector<std::pair<std::string, std::string>>;

/// Who runs an API, and where their SDKs look for its address and key.
struct Vendor {
  const char* base_url_variable;
  std::string_view base_url;
  /// The first that is set counts.
  std::span<const char* const> key_variables;
  Headers (*headers)();
  /// Its own server takes a `prompt_cache_key`, which imitations may refuse.
  bool takes_cache_key = false;
};

extern const Vendor openai;
extern const Vendor anthropic;

/// Serialises one conversation's history, each message once, so what was sent never changes.
class HistoryEncoder {
 public:
  /// Only what `provider` filed under its name in `provider_data` goes back.
  explicit HistoryEncoder(std::string_view provider) : provider_{provider} {}
  virtual ~HistoryEncoder() = default;

  virtual void append(const Message& message) = 0;
  [[nodiscard]] std::string_view text() const { return text_; }
  /// What completes the list after `text`.
  [[nodiscard]] virtual std::string_view closing() const { return "]"; }

  /// Files the opaque data of the reply that has just arrived under the provider's name.
  virtual void claim(Message& reply) = 0;
  /// Whether the history, encoded anew, can get past this error. If so, `text` is empty again.
  virtual bool starts_over_after(const ModelError& /*error*/) { return false; }

 protected:
  [[nodiscard]] const json::object* own(const json::object& provider_data) const;
  void file_as_own(json::object& provider_data) const;
  /// Starts the list's next element.
  void separate() {
    if (!text_.empty()) text_ += ',';
  }

  std::string text_;

 private:
  std::string_view provider_;
};

/// One API's wire format. It knows nothing of sockets. A request is one JSON object: its `fields`,
/// its `preamble`, and the history, in that order, so that only its end differs from the last.
class Api {
 public:
  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual const Vendor& vendor() const = 0;
  /// What follows the base URL's path.
  [[nodiscard]] virtual std::string_view route(std::string_view base_path) const = 0;

  [[nodiscard]] virtual json::object fields(const ModelOptions& options,
                                            bool is_vendors_server) const = 0;
  /// The tools and the system prompt, from a comma up to where the history's first element goes.
  virtual void append_preamble(std::string& out, const ConversationSetup& setup) const = 0;

  /// The views outlive the encoder.
  [[nodiscard]] virtual std::unique_ptr<HistoryEncoder> encoder(
      std::string_view provider, std::string_view preamble) const = 0;
  [[nodiscard]] virtual std::unique_ptr<ReplyDecoder> decoder(ReplyListener& listener) const = 0;

 protected:
  ~Api() = default;
};

}  // namespace tenter
