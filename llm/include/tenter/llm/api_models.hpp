#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include <tenter/llm/model.hpp>

namespace tenter {

struct ModelOptions {
  /// The model's name, as its server knows it.
  std::string model;
  /// Empty: the provider's usual variable, then its own URL.
  std::string base_url;
  /// Absent: the provider's usual variable. Only its own URL requires a key.
  std::optional<std::string> api_key;
  /// Such as `none`, `low`, `medium` or `high`. Empty: the model's default.
  std::string reasoning_effort;
  /// For one reply, reasoning included. Absent: the server's default, or 64,000 for Messages.
  /// It falls to the model's own cap if the server names a lower one.
  std::optional<std::int64_t> max_output_tokens;
  /// Each replaces Tenter's own header of that name; an empty value removes it.
  std::map<std::string, std::string> headers;
  /// Merged into each request as a JSON merge patch, so null removes a field. It cannot set the
  /// history, the system prompt, the tools or `stream`.
  json::object extra_body;
  /// Authorities to trust in place of the system's, as PEM.
  std::filesystem::path ca_file;
  Duration connect_timeout = std::chrono::seconds{30};
  /// The longest silence before or during a reply.
  Duration idle_timeout = std::chrono::minutes{5};
};

class Api;

/// A streaming HTTP client. Its sessions share connections. It honours the usual proxy variables.
///
/// Making one connects to nothing, but reads the certificates for an `https` URL, which blocks.
/// It throws `std::invalid_argument` for a bad URL, proxy, header or body field, or a missing key.
class ApiModel : public Model {
 public:
  ~ApiModel() override;

  std::unique_ptr<Conversation> open(const ConversationSetup& setup) final;
  void trim() final;
  [[nodiscard]] ModelInfo info() const final { return info_; }

 protected:
  ApiModel(const Api& api, const ModelOptions& options);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
  ModelInfo info_;
};

/// OpenAI's Chat Completions API, and the servers that imitate it. It uses Responses instead at
/// OpenAI's own host, and wherever a refusal points there.
class ChatCompletionsModel final : public ApiModel {
 public:
  explicit ChatCompletionsModel(const ModelOptions& options);
};

/// Anthropic's Messages API.
class MessagesModel final : public ApiModel {
 public:
  explicit MessagesModel(const ModelOptions& options);
};

/// OpenAI's Responses API, with nothing stored on the server.
class ResponsesModel final : public ApiModel {
 public:
  explicit ResponsesModel(const ModelOptions& options);
};

}  // namespace tenter
