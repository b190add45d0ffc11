#include "session/window.hpp"

#include <algorithm>

#include <tenter/io/output_capture.hpp>

namespace tenter {
namespace {

std::size_t bytes_of(const Message& message) {
  std::size_t bytes = message.text.size();
  for (const ToolCall& call : message.calls) bytes += call.arguments.size();
  return bytes;
}

MessagePtr cut_down(const Message& result, std::size_t bytes) {
  return std::make_shared<const Message>(Message{
      .role = result.role,
      .text = shortened(result.text, bytes, "To see them, call the tool again for less at a time."),
      .call_id = result.call_id,
      .is_error = result.is_error});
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
    compacted_.insert(compacted_.erase(compacted_.begin(), kept),
                      std::make_shared<const Message>(Message{.text = compacted.recap}));
    first_position_ = compacted.kept_from;
    summary_ = compacted.outcome.summary;
  }
  for (const record::Cut& cut : compacted.cuts)
    compacted_.at(index_of(cut.position)) = cut_down(*history_.at(cut.position), cut.bytes);
  bytes_ = 0;
  for (const MessagePtr& message : compacted_) bytes_ += bytes_of(*message);
  report_.reset();
}

}  // namespace tenter
