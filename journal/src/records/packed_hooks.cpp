#include "records/packed_hooks.hpp"

#include <array>
#include <cstring>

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
