#include <fmt/format.h>

#include <tenter/io/output_capture.hpp>
#include <tenter/io/text.hpp>

#include "text/slices.hpp"

namespace tenter {

namespace {

constexpr std::size_t max_cut_token_bytes = 256;
constexpr std::string_view token_characters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+/=.";

// Half of a key would no longer be recognised as one, so a cut goes between two words.
std::string_view without_last_token(std::string_view text) {
  const std::size_t kept = text.find_last_not_of(token_characters) + 1;
  return kept > 0 && text.size() - kept <= max_cut_token_bytes ? text.substr(0, kept) : text;
}

std::string_view without_first_token(std::string_view text) {
  const std::size_t dropped = text.find_first_not_of(token_characters);
  return dropped <= max_cut_token_bytes ? text.substr(dropped) : text;
}

}  // namespace

void OutputCapture::append(std::string_view bytes) {
  total_ += bytes.size();
  kept_ += bytes;
  // The margin lets both halves be cut between characters later.
  const std::size_t side = half_ + max_character_bytes;
  if (kept_.size() > 4 * side) kept_.erase(side, kept_.size() - 2 * side);
}

std::string OutputCapture::text(std::string_view advice) const {
  if (total_ <= 2 * half_) return to_utf8(kept_);
  const std::string_view head = without_last_token(head_of(kept_, half_));
  const std::string_view tail = without_first_token(tail_of(kept_, half_));
  return to_utf8(fmt::format("{}\n[{} bytes omitted.{}{}]\n{}", head,
                             total_ - head.size() - tail.size(), advice.empty() ? "" : " ", advice,
                             tail));
}

}  // namespace tenter
