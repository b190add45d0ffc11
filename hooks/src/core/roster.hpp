#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/io/condition.hpp>

#include "core/hook_definition.hpp"
#include "core/latency_histogram.hpp"

namespace tenter {

/// A hook and its record in one manager.
struct RegisteredHook {
  std::shared_ptr<const detail::HookDefinition> definition;
  LatencyHistogram latency;
  std::uint64_t skips = 0;
  std::uint64_t failures = 0;
  std::uint64_t timeouts = 0;
  std::uint64_t stalls = 0;
  std::size_t stragglers = 0;

  [[nodiscard]] const std::string& name() const { return definition->name; }
  [[nodiscard]] const HookOptions& options() const { return definition->options; }
  [[nodiscard]] bool blocks_on_failure() const { return options().on_failure == OnFailure::block; }
};

/// A manager's hooks at one moment. Registering makes a new roster, so this one never changes.
struct detail::HookRoster {
  HookManagerOptions options;
  std::vector<std::shared_ptr<RegisteredHook>> all;
  std::map<Timing, std::vector<RegisteredHook*>> by_timing;
  /// Those that have a `censor`.
  std::vector<const HookDefinition*> redactors;
  std::shared_ptr<Condition> straggler_ended = std::make_shared<Condition>();

  /// `text` as it may be logged or shown.
  [[nodiscard]] std::string censored(std::string_view text) const {
    std::string shown{text};
    for (const HookDefinition* hook : redactors) {
      if (!shown.empty()) shown = hook->scope.censor(shown);
    }
    return shown;
  }

  [[nodiscard]] std::span<RegisteredHook* const> hooks_of(Timing timing) const {
    const auto found = by_timing.find(timing);
    return found == by_timing.end() ? std::span<RegisteredHook* const>{} : found->second;
  }
};

using Roster = std::shared_ptr<const detail::HookRoster>;

}  // namespace tenter
