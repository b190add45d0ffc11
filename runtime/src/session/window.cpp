#include "session/window.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <tenter/io/output_capture.hpp>
#include <tenter/io/strings.hpp>

#include "session/image_tokens.hpp"

namespace tenter {
namespace {

constexpr double usual_bytes_per_token = 4;

std::size_t bytes_of(const Message& message) {
  std::size_t bytes = message.text.size();
  if (!message.images.empty())
    bytes += static_cast<std::size_t>(image_tokens(message.images) * usual_bytes_per_token);
  for (const ToolCall& call : message.calls) bytes += call.arguments.size();
  return bytes;
}

MessagePtr cut_down(const Message& whole, const record::Cut& cut) {
  Message message{.role = whole.role,
                  .text = shortened(whole.text, cut.bytes,
                                    "To see them, call the tool again for less at a time."),
                  .call_id = whole.call_id,
                  .is_error = whole.is_error};
  for (const Image& image : whole.images) {
    if (message.images.size() < cut.images.value_or(0)) {
      message.images.push_back(image);
    } else {
      append_line(message.text, fmt::format("[An image ({}) is left out, to fit the context.]",
                                            to_string(image)));
    }
  }
  return std::make_shared<const Message>(std::move(message));
}

MessagePtr recap_of(const record::Compacted& compacted, const std::vector<MessagePtr>& history) {
  Message recap{.text = compacted.recap};
  for (const std::size_t position : compacted.recap_images)
    std::ranges::copy(history.at(position)->images, std::back_inserter(recap.images));
  return std::make_shared<const Message>(std::move(recap));
}

}  // namespace

std::string shortened(std::string_view text, std::size_t bytes, std::string_view advice) {
  OutputCapture capture{bytes};
  capture.append(text);
  return capture.text(advice);
}

void Window::extend() {
  if (!compacted_.empty()) compacted_.push_back(history_.back());
  bytes_ += bytes_of(*history_.back());
}

void Window::keep(std::string source, std::string_view text) {
  std::erase_if(briefings_, [&](const PinnedText& earlier) { return earlier.source == source; });
  auto& list = source == record::Part::from_user ? prompts_ : briefings_;
  list.push_back({std::move(source), text, history_.size() - 1});
}

void Window::apply(const record::Compacted& compacted) {
  if (compacted_.empty()) compacted_ = history_;
  if (!compacted.recap.empty()) {
    const auto kept =
        compacted_.end() - static_cast<std::ptrdiff_t>(history_.size() - compacted.kept_from);
    summarised_steps_ += static_cast<int>(
        std::ranges::count(compacted_.begin(), kept, Role::assistant, &Message::role));
    compacted_.insert(compacted_.erase(compacted_.begin(), kept), recap_of(compacted, history_));
    first_position_ = compacted.kept_from;
    summary_ = compacted.outcome.summary;
  }
  for (const record::Cut& cut : compacted.cuts)
    compacted_.at(index_of(cut.position)) = cut_down(*history_.at(cut.position), cut);
  bytes_ = 0;
  for (const MessagePtr& message : compacted_) bytes_ += bytes_of(*message);
  report_.reset();
}

}  // namespace tenter
