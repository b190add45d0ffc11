#pragma once

#include <cstddef>
#include <string_view>

#include <tenter/llm/model.hpp>

#include "session/window.hpp"

namespace tenter {

// A weight is an estimate of tokens from the text and the images alone, for no model in particular.

double weight_of(std::string_view text);
double weight_of(const Message& message);
double weight_of(const ConversationSetup& setup);

/// How many bytes of `text` have that weight.
std::size_t bytes_weighing(double weight, std::string_view text);

/// Estimates the tokens of the next request: its weight, corrected by what the server has counted.
/// It looks at each message once.
class TokenGauge {
 public:
  TokenGauge(const Window& window, double setup_weight) : window_{window}, setup_{setup_weight} {}

  [[nodiscard]] double tokens();
  /// For a window that the server has not seen yet.
  [[nodiscard]] double tokens_of(History messages) const;
  /// The window has been compacted.
  void restart();

  /// This model's tokens for one of weight.
  [[nodiscard]] double scale() const { return scale_; }
  [[nodiscard]] double setup_tokens() const { return scale_ * setup_; }
  /// What the server counted beyond what the text explains, such as reasoning.
  [[nodiscard]] double hidden_tokens() const { return hidden_; }

 private:
  const Window& window_;
  double setup_;
  double weight_ = setup_;
  std::size_t weighed_ = 0;
  double scale_ = 1;
  double hidden_ = 0;
};

}  // namespace tenter
