#pragma once

#include <memory>
#include <string>

#include "api/api.hpp"
#include "api/offered_tools.hpp"
#include "stream/reply_reader.hpp"

namespace tenter {

/// How requests are written for a server with these quirks.
struct RequestFormat {
  Quirks quirks;
  const Api* api = nullptr;
  /// Empty: the endpoint's own.
  std::string path;
  /// Whose opaque data the model can read.
  std::string provider;
  /// The request's start, up to its preamble.
  std::string fields;
  bool sends_cache_key = false;
};

/// All that precedes a conversation's history, and what it was made from.
struct RequestOpening {
  std::shared_ptr<const RequestFormat> format;
  std::shared_ptr<const OfferedTools> tools;
  std::string system_prompt;
  /// The fields and the tools, which sessions share even if their prompts differ; and the rest.
  std::shared_ptr<const std::string> start;
  std::string prompt;
};

/// What all conversations with one model share.
class ApiClient {
 public:
  /// Throws like `ApiModel`.
  ApiClient(const Api& api, const ModelOptions& options);

  [[nodiscard]] std::shared_ptr<const RequestFormat> format_for(const Quirks& quirks) const;
  /// A host's sessions mostly have the same prompt and tools, and so share one.
  std::shared_ptr<const RequestOpening> opening_for(
      const std::shared_ptr<const RequestFormat>& format, const ConversationSetup& setup);

  [[nodiscard]] const ApiKey& key() const { return key_; }
  [[nodiscard]] const Url& base_url() const { return base_url_; }
  HttpEndpoint& endpoint() { return endpoint_; }

  /// What a new conversation starts with.
  [[nodiscard]] const std::shared_ptr<const RequestFormat>& usual_format() const {
    return usual_format_;
  }
  void remember(std::shared_ptr<const RequestFormat> format) { usual_format_ = std::move(format); }

 private:
  [[nodiscard]] const Api& api_for(const Quirks& quirks) const;
  [[nodiscard]] Url url_for(const Api& api) const;

  const Api& api_;
  ModelOptions options_;
  ApiKey key_;
  Url base_url_;
  Quirks known_quirks_;
  HttpEndpoint endpoint_;
  std::shared_ptr<const RequestFormat> usual_format_;
  std::shared_ptr<const RequestOpening> latest_opening_;
};

}  // namespace tenter
