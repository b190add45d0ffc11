#include "process/output_capture.hpp"

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "text/slices.hpp"

namespace tenter {

void OutputCapture::append(std::string_view bytes) {
  total_ += bytes.size();
  kept_ += bytes;
  // The margin lets both halves be cut between characters later.
  const std::size_t side = half_ + max_character_bytes;
  if (kept_.size() > 4 * side) kept_.erase(side, kept_.size() - 2 * side);
}

std::string OutputCapture::text(std::string_view advice) const {
  if (total_ <= 2 * half_) return to_utf8(kept_);
  const std::string_view head = head_of(kept_, half_);
  const std::string_view tail = tail_of(kept_, half_);
  return to_utf8(fmt::format("{}\n[{} bytes omitted.{}{}]\n{}", head,
                             total_ - head.size() - tail.size(), advice.empty() ? "" : " ", advice,
                             tail));
}

}  // namespace tenter
