#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenter/io/http.hpp>
#include <tenter/llm/api_models.hpp>

#include "providers/quirks.hpp"
#include "stream/reply_decoder.hpp"

namespace tenter {

/// Who runs an API, and where their SDKs look for its address and key.
struct Vendor {
  const char* base_url_variable;
  std::string_view base_url;
  /// The first that is set counts.
  std::span<const char* const> key_variables;
  HttpHeaders (*headers)();
  /// For an API that requires one.
  std::optional<std::int64_t> default_output_cap;
};

extern const Vendor openai;
extern const Vendor anthropic;

/// Serialises one conversation's history, each message once, so what was sent never changes.
class HistoryEncoder {
 public:
  /// Only what `provider` filed under its name in `provider_data` goes back.
  explicit HistoryEncoder(std::string_view provider) : provider_{provider} {}
  virtual ~HistoryEncoder() = default;

  /// A reply's opaque reasoning goes back only `with_reasoning`.
  virtual void append(const Message& message, bool with_reasoning) = 0;
  /// A request ends here.
  virtual void flush() {}
  [[nodiscard]] std::string_view text() const { return text_; }
  /// What completes the list after `text`.
  [[nodiscard]] virtual std::string_view closing() const { return "]"; }

  /// Files the opaque data of the reply that has just arrived under the provider's name.
  virtual void claim(Message& reply) = 0;
  /// Whether `text` holds any such reasoning.
  [[nodiscard]] bool has_reasoning() const { return has_reasoning_; }

 protected:
  [[nodiscard]] const json::object* own(const json::object& provider_data) const;
  void file_as_own(json::object& provider_data) const;
  /// Starts the list's next element.
  void separate() {
    if (!text_.empty()) text_ += ',';
  }

  std::string text_;
  bool has_reasoning_ = false;

 private:
  std::string_view provider_;
};

/// The encoded tools and system prompt.
struct Preamble {
  std::string_view tools;
  std::string_view prompt;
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
                                            const Quirks& quirks) const = 0;
  /// Together they go from a comma up to where the history's first element goes.
  virtual void append_tool_list(std::string& out, std::span<const ToolSpec> tools) const = 0;
  virtual void append_prompt(std::string& out, std::string_view system_prompt) const = 0;

  /// The arguments outlive the encoder.
  [[nodiscard]] virtual std::unique_ptr<HistoryEncoder> encoder(std::string_view provider,
                                                                Preamble preamble,
                                                                const Quirks& quirks) const = 0;
  [[nodiscard]] virtual std::unique_ptr<ReplyDecoder> decoder(ReplyListener& listener) const = 0;

 protected:
  ~Api() = default;
};

const Api& responses_api();

}  // namespace tenter
