#include "context/recap.hpp"

#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "context/token_gauge.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

/// Of the tags around a prompt.
constexpr double quoting_weight = 8;
constexpr double min_quoted_weight = 50;

}  // namespace

std::vector<PinnedText> choose_pinned(const Window& window, double allowance) {
  std::vector<PinnedText> pinned{window.briefings().begin(), window.briefings().end()};
  const std::span<const PinnedText> prompts = window.prompts();
  if (!prompts.empty()) pinned.push_back(prompts.back());
  if (prompts.size() > 1) {
    PinnedText& first = pinned.emplace_back(prompts.front());
    first.text = head_of(first.text, bytes_weighing(allowance, first.text));
    allowance -= weight_of(first.text);
    for (std::size_t i = prompts.size() - 2; i > 0 && allowance > min_quoted_weight; --i) {
      PinnedText& prompt = pinned.emplace_back(prompts[i]);
      prompt.text = head_of(prompt.text, bytes_weighing(allowance - quoting_weight, prompt.text));
      allowance -= quoting_weight + weight_of(prompt.text);
    }
  }
  std::ranges::sort(pinned, [](const PinnedText& a, const PinnedText& b) {
    return a.position != b.position ? a.position < b.position
                                    : std::less{}(a.text.data(), b.text.data());
  });
  return pinned;
}

std::string recap_text(std::span<const PinnedText> pinned, std::size_t kept_from,
                       std::string_view summary) {
  std::string text =
      "This session was compacted to fit the context. These are from its earlier part, in "
      "order.\n\n";
  for (const PinnedText& kept : pinned) {
    if (kept.position >= kept_from) break;
    const bool is_prompt = kept.source == record::Part::from_user;
    text += is_prompt ? fmt::format("<user>\n{}\n</user>", kept.text) : kept.text;
    text += "\n\n";
  }
  return text + fmt::format("<summary>\n{}\n</summary>\n\nGo on from here.", summary);
}

}  // namespace tenter
