#pragma once

#include "support/test_server.hpp"

namespace tenter::test {

/// What one provider refuses, beside what every server of its API does.
struct ProviderRules {
  /// OpenAI's current reasoning models.
  bool takes_tools_only_in_responses = false;
  bool has_responses_route = true;
  /// OpenAI's other models do not.
  bool reasons = true;
  /// Only its own encrypted reasoning is taken back.
  std::string organisation = "ours";
  /// Mistral.
  bool refuses_user_after_tool = false;
  bool needs_nine_character_ids = false;
  /// DeepSeek and Kimi; Gemini.
  bool needs_reasoning_content = false;
  bool needs_thought_signatures = false;
  /// OpenRouter.
  bool takes_cache_control_in_chat = false;
  std::int64_t output_cap = 64'000;
  /// In one request. 0 for a model that takes only text.
  std::size_t max_images = 20;
  /// In base64: one that its decoder fails on.
  std::string unreadable_image;
  /// A proxy's.
  std::size_t max_body_bytes = 32'000'000;
};

/// A call of `tool`, or else `text`.
struct ModelTurn {
  std::string text;
  std::string tool;
  std::string arguments = "{}";
};

/// A server of all three APIs that checks each request as the providers do, and refuses it in their
/// words. `model` answers the others, which it counts from 0.
class StrictProvider {
 public:
  using Script = std::function<ModelTurn(std::size_t number, const Request&)>;

  StrictProvider(ProviderRules rules, Script model);
  /// The last turn is repeated.
  StrictProvider(ProviderRules rules, std::vector<ModelTurn> turns);

  [[nodiscard]] std::string url() const { return server_.url(); }
  [[nodiscard]] std::vector<Request> requests() const { return server_.requests(); }
  [[nodiscard]] std::size_t refusals() const { return requests().size() - answers_; }

 private:
  void answer(const Request& request, Peer& peer);

  ProviderRules rules_;
  Script model_;
  std::atomic<std::size_t> answers_ = 0;
  TestServer server_;
};

}  // namespace tenter::test
