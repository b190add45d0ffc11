#include "context/token_gauge.hpp"

#include <algorithm>

#include "session/image_tokens.hpp"

namespace tenter {
namespace {

constexpr double ascii_byte_weight = 1 / 3.5;
/// A Chinese character has three bytes, and usually takes one token or a little more.
constexpr double other_byte_weight = 0.4;
/// For the role, the id and the punctuation around a message, a call or a tool.
constexpr double framing_weight = 16;

/// Some servers count too little: they leave out what was cached, or what they have cut off.
constexpr double min_scale = 0.75;
constexpr double max_scale = 2.5;

}  // namespace

double weight_of(std::string_view text) {
  const auto other = std::ranges::count_if(text, [](unsigned char byte) { return byte >= 0x80; });
  return (static_cast<double>(std::ssize(text) - other) * ascii_byte_weight) +
         (static_cast<double>(other) * other_byte_weight);
}

double weight_of(const Message& message) {
  double weight = framing_weight + weight_of(message.text) + image_tokens(message.images);
  for (const ToolCall& call : message.calls)
    weight += framing_weight + weight_of(call.name) + weight_of(call.arguments);
  return weight;
}

double weight_of(const ConversationSetup& setup) {
  double weight = framing_weight + weight_of(setup.system_prompt);
  for (const ToolSpec& tool : setup.tools)
    weight += framing_weight + weight_of(tool.name) + weight_of(tool.description) +
              weight_of(tool.schema);
  return weight;
}

std::size_t bytes_weighing(double weight, std::string_view text) {
  const double whole = weight_of(text);
  if (whole <= weight) return text.size();
  return static_cast<std::size_t>(static_cast<double>(text.size()) * std::max(weight, 0.0) / whole);
}

double TokenGauge::tokens() {
  const auto& report = window_.latest_report();
  for (const History messages = window_.messages(); weighed_ < messages.size(); ++weighed_) {
    const double before = weight_;
    weight_ += weight_of(*messages[weighed_]);
    if (!report || report->sent != weighed_ || report->usage.input_tokens == 0) continue;
    const auto input = static_cast<double>(report->usage.input_tokens);
    scale_ = std::clamp(input / before, min_scale, max_scale);
    hidden_ = std::max(
        0.0, input + static_cast<double>(report->usage.output_tokens) - (scale_ * weight_));
  }
  return hidden_ + (scale_ * weight_);
}

double TokenGauge::tokens_of(History messages) const {
  double weight = setup_;
  for (const MessagePtr& message : messages) weight += weight_of(*message);
  return scale_ * weight;
}

void TokenGauge::restart() {
  weight_ = setup_;
  weighed_ = 0;
  hidden_ = 0;
}

}  // namespace tenter
