#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include <tenter/llm/model.hpp>

namespace tenter {

struct ModelOptions {
  /// The model's name, as its server knows it.
  std::string model;
  /// Empty: `OPENAI_BASE_URL`, then OpenAI's own.
  std::string base_url;
  /// Absent: `OPENAI_API_KEY`. Only OpenAI's own URL requires a key.
  std::optional<std::string> api_key;
  /// Authorities to trust in place of the system's, as PEM.
  std::filesystem::path ca_file;
  Duration connect_timeout = std::chrono::seconds{30};
  /// The longest silence before or during a reply.
  Duration idle_timeout = std::chrono::minutes{5};
};

/// A streaming client for OpenAI's Chat Completions API and the servers that imitate it.
/// Its sessions share connections. It honours the usual proxy variables.
class ChatCompletionsModel final : public Model {
 public:
  /// Connects to nothing yet, but reads the certificates for an `https` URL, which blocks.
  /// Throws `std::invalid_argument` for a bad URL or proxy, or a missing key.
  explicit ChatCompletionsModel(ModelOptions options);
  ~ChatCompletionsModel() override;

  std::unique_ptr<Conversation> open(const ConversationSetup& setup) override;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tenter
