#include "records/packed_hooks.hpp"

#include <array>
#include <cstring>
#include <numeric>

namespace tenter {
namespace {

/// Enough for a chain of ten.
constexpr std::size_t usual_bytes = 640;

constexpr std::array texts{&HookTrace::name, &HookTrace::verdict, &HookTrace::error,
                           &HookTrace::notice, &HookTrace::reason};

/// The texts follow it.
struct Head {
  Duration duration;
  std::uint8_t timing;
  bool shadow;
  std::array<std::uint32_t, texts.size()> sizes;
};

std::size_t count_of(std::string_view packed) {
  std::size_t count = 0;
  for (Head head; !packed.empty(); ++count) {
    std::memcpy(&head, packed.data(), sizeof head);
    packed.remove_prefix(std::accumulate(head.sizes.begin(), head.sizes.end(), sizeof head));
  }
  return count;
}

}  // namespace

void PackedHooks::push_back(const HookTrace& hook) {
  if (bytes_.empty()) bytes_.reserve(usual_bytes);
  Head head{hook.duration, static_cast<std::uint8_t>(hook.timing), hook.shadow};
  for (std::size_t i = 0; i < texts.size(); ++i)
    head.sizes[i] = static_cast<std::uint32_t>((hook.*texts[i]).size());
  bytes_.append(reinterpret_cast<const char*>(&head), sizeof head);
  for (const auto text : texts) bytes_ += hook.*text;
}

std::vector<HookTrace> PackedHooks::unpacked() const {
  std::vector<HookTrace> hooks;
  hooks.reserve(count_of(bytes_));
  for (std::string_view rest = bytes_; !rest.empty();) {
    Head head;
    std::memcpy(&head, rest.data(), sizeof head);
    rest.remove_prefix(sizeof head);
    HookTrace& hook = hooks.emplace_back(HookTrace{.timing = static_cast<Timing>(head.timing),
                                                   .duration = head.duration,
                                                   .shadow = head.shadow});
    for (std::size_t i = 0; i < texts.size(); ++i) {
      hook.*texts[i] = rest.substr(0, head.sizes[i]);
      rest.remove_prefix(head.sizes[i]);
    }
  }
  return hooks;
}

}  // namespace tenter
