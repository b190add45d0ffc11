#include "context/plan.hpp"

#include <algorithm>
#include <numeric>

#include "context/recap.hpp"
#include "instructions/fair_share.hpp"
#include "session/image_tokens.hpp"

namespace tenter {
namespace {

// Shares of the room: what the limit leaves beside the system prompt, the tools and what lasts.
constexpr double latest_steps_share = 0.3;
constexpr double last_step_share = 0.45;
/// Past this, even with its results cut, the last step is summarised too.
constexpr double oversized_step_share = 0.7;
constexpr double older_steps_share = 0.3;
constexpr double summary_share = 0.15;

constexpr double min_room = 1000;
constexpr double max_summary_weight = 4000;
constexpr std::size_t old_result_bytes = 300;
constexpr std::size_t min_latest_result_bytes = 600;
/// About the size of the note that marks a cut.
constexpr std::size_t note_bytes = 100;

class Planner {
 public:
  Planner(History history, const Window& window, const TokenGauge& gauge, double limit)
      : window_{window},
        messages_{window.messages()},
        hidden_{gauge.hidden_tokens() / gauge.scale()} {
    const double space = (limit - gauge.setup_tokens()) / gauge.scale();
    plan_.pinned = choose_pinned(window, std::max(space, min_room) / 4);
    for (const MessagePtr& message : messages_) weights_.push_back(weight_of(*message));
    is_cuttable_.resize(messages_.size(), true);

    room_ = space;

    for (const PinnedText& kept : plan_.pinned) {
      const std::size_t index = window.index_of(kept.position);
      const double weight = weight_of(kept.text);
      weights_[index] = std::max(0.0, weights_[index] - weight);
      is_cuttable_[index] = false;
      room_ -= weight;
    }
    pin_images(history, space / 4);
    room_ = std::max(room_, min_room);
    plan_.summary_weight = std::min(room_ * summary_share, max_summary_weight);
  }

  Plan plan(Occasion occasion) && {
    const std::size_t end = messages_.size();
    const std::size_t last_step = reply_before(end);
    // A person who asks wants the space back.
    const std::size_t latest =
        occasion == Occasion::manual ? last_step : start_of_latest(last_step);
    for (std::size_t i = 0; i < latest; ++i) {
      fit_images(i, 0);
      cut(i, old_result_bytes);
    }
    fit_last_step(last_step);
    if (last_step == 0) fit_images(0, room_ * oversized_step_share);

    const bool must_shrink = occasion == Occasion::overflow && plan_.cuts.empty();
    const bool is_crowded = hidden_ + weight(0, latest) > room_ * older_steps_share;
    const double last_step_limit =
        occasion == Occasion::manual ? plan_.summary_weight / 2 : room_ * oversized_step_share;
    if (last_step == 0) {
      // With no reply, what can shrink is a prompt that was too long, or a recap that was written
      // for a larger context.
      if ((end > 1 || window_.first_original() > 0) && weight(0, end) > room_ * older_steps_share)
        plan_.kept_from = end;
    } else if (weight(last_step, end) > last_step_limit ||
               (must_shrink && reply_before(last_step) == 0)) {
      plan_.kept_from = end;
    } else if (is_crowded || must_shrink || occasion == Occasion::manual) {
      plan_.kept_from = reply_before(latest) > 0 ? latest : last_step;
    }
    // The server may count images as far larger than they were estimated.
    if (occasion == Occasion::overflow && plan_.empty()) drop_images();
    return std::move(plan_);
  }

 private:
  /// Those of the latest prompts, since they are a part of the task.
  void pin_images(History history, double allowance) {
    for (std::size_t i = window_.prompts().size(); i > 0; --i) {
      const PinnedText& prompt = window_.prompts()[i - 1];
      const double weight = image_tokens(history[prompt.position]->images);
      if (weight == 0) continue;
      allowance -= weight;
      if (allowance < 0) return;
      plan_.pinned_images.insert(plan_.pinned_images.begin(), prompt.position);
      double& of_message = weights_[window_.index_of(prompt.position)];
      of_message = std::max(0.0, of_message - weight);
      room_ -= weight;
    }
  }

  [[nodiscard]] double weight(std::size_t from, std::size_t to) const {
    const auto range = std::span{weights_}.subspan(from, to - from);
    return std::accumulate(range.begin(), range.end(), 0.0);
  }

  /// 0 if there is none: a window starts with a user message.
  [[nodiscard]] std::size_t reply_before(std::size_t index) const {
    for (; index > 0; --index) {
      if (messages_[index - 1]->role == Role::assistant) return index - 1;
    }
    return 0;
  }

  [[nodiscard]] std::size_t start_of_latest(std::size_t last_step) const {
    std::size_t start = last_step;
    double total = weight(start, messages_.size());
    for (std::size_t earlier = reply_before(start); earlier > 0; earlier = reply_before(start)) {
      total += weight(earlier, start);
      if (total > room_ * latest_steps_share) break;
      start = earlier;
    }
    return start;
  }

  void fit_last_step(std::size_t start) {
    std::vector<std::size_t> sizes;
    for (std::size_t i = start + 1; i < messages_.size(); ++i)
      sizes.push_back(static_cast<std::size_t>(weights_[i]));
    const double space = std::max(0.0, (room_ * last_step_share) - weights_[start]);
    const auto share =
        static_cast<double>(fair_share(std::move(sizes), static_cast<std::size_t>(space)));
    for (std::size_t i = start + 1; i < messages_.size(); ++i) {
      const double for_text = share - fit_images(i, share);
      cut(i, std::max(bytes_weighing(for_text, messages_[i]->text), min_latest_result_bytes));
    }
  }

  void drop_images() {
    plan_.pinned_images.clear();
    for (std::size_t i = 0; i < messages_.size(); ++i) fit_images(i, 0);
    // A recap cannot be cut, only written again.
    if (window_.first_original() > 0 && !messages_[0]->images.empty())
      plan_.kept_from = messages_.size();
  }

  /// A message's images and its text are cut one right after the other.
  record::Cut& cut_of(std::size_t index) {
    const std::size_t position = window_.position_of(index);
    if (!plan_.cuts.empty() && plan_.cuts.back().position == position) return plan_.cuts.back();
    const Message& message = *messages_[index];
    record::Cut whole{position, message.text.size() + 1};  // It is halved, and may be odd.
    if (!message.images.empty()) whole.images = message.images.size();
    return plan_.cuts.emplace_back(whole);
  }

  /// Keeps as many as weigh `allowance`, and gives their weight.
  double fit_images(std::size_t index, double allowance) {
    const std::span<const Image> all = messages_[index]->images;
    if (all.empty() || index < window_.first_original() ||
        std::ranges::count(plan_.pinned_images, window_.position_of(index)) > 0)
      return 0;
    std::span<const Image> kept = all;
    while (image_tokens(kept) > allowance) kept = kept.first(kept.size() - 1);
    if (kept.size() < all.size()) cut_of(index).images = kept.size();
    weights_[index] -= image_tokens(all) - image_tokens(kept);
    return image_tokens(kept);
  }

  void cut(std::size_t index, std::size_t bytes) {
    const Message& message = *messages_[index];
    if (message.role != Role::tool || !is_cuttable_[index] ||
        message.text.size() <= bytes + (2 * note_bytes))
      return;
    cut_of(index).bytes = bytes;
    const double kept =
        static_cast<double>(bytes + note_bytes) / static_cast<double>(message.text.size());
    weights_[index] -= weight_of(message.text) * (1 - kept);
  }

  const Window& window_;
  History messages_;
  /// Of each message, less what lasts and what is cut.
  std::vector<double> weights_;
  std::vector<bool> is_cuttable_;
  double hidden_;
  double room_ = 0;
  Plan plan_;
};

}  // namespace

Plan plan_compaction(History history, const Window& window, const TokenGauge& gauge, double limit,
                     Occasion occasion) {
  if (window.messages().empty()) return {};
  return Planner{history, window, gauge, limit}.plan(occasion);
}

}  // namespace tenter
