#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/io/condition.hpp>

#include "async/background.hpp"
#include "core/hook_definition.hpp"
#include "core/latency_histogram.hpp"

namespace tenter {

/// A hook and its record in one manager.
struct detail::RegisteredHook {
  std::shared_ptr<const HookDefinition> definition;
  /// Its name in statistics and the log, which no other hook of its timing has.
  std::string label;
  LatencyHistogram latency;
  std::uint64_t calls = 0;
  std::uint64_t skips = 0;
  std::uint64_t failures = 0;
  std::uint64_t timeouts = 0;
  std::uint64_t stalls = 0;
  std::size_t stragglers = 0;
  bool is_async = false;
  /// The call that is just ending goes on in the background, and records its own time.
  bool has_detached = false;
  bool was_matcher_checked = false;
  std::size_t background_tasks = 0;
  Background background;

  /// Of a shadow hook: what stands for it in the chain. Of that: the shadow hook.
  std::unique_ptr<RegisteredHook> launcher;
  RegisteredHook* shadow = nullptr;
  /// Of a shadow hook: its unfinished calls, the size of the files kept for them, the sessions in
  /// which its records have yet to be stored, and the calls that it has missed.
  std::size_t backlog = 0;
  std::uint64_t kept_bytes = 0;
  std::size_t storing = 0;
  std::uint64_t dropped = 0;

  [[nodiscard]] const std::string& name() const { return definition->name; }
  [[nodiscard]] const HookOptions& options() const { return definition->options; }
};

using detail::RegisteredHook;

/// A manager's hooks at one moment. Registering makes a new registry, so this one never changes.
struct detail::HookRegistry {
  HookManagerOptions options;
  std::vector<std::shared_ptr<RegisteredHook>> all;
  std::map<Timing, std::vector<RegisteredHook*>> by_timing;
  /// Those of `before_tool`, without the shadow hooks.
  std::vector<RegisteredHook*> for_approved_calls;
  /// Those that have a `redactor`.
  std::vector<const HookDefinition*> redactors;
  /// Notified when a straggler or a background task ends.
  std::shared_ptr<Condition> work_ended = std::make_shared<Condition>();

  /// `text` as it may be logged or shown.
  [[nodiscard]] std::string redacted(std::string_view text) const {
    std::string shown{text};
    for (const HookDefinition* hook : redactors) {
      if (!shown.empty()) shown = hook->options.redactor(shown);
    }
    return shown;
  }

  [[nodiscard]] std::span<RegisteredHook* const> hooks_of(Timing timing) const {
    const auto found = by_timing.find(timing);
    return found == by_timing.end() ? std::span<RegisteredHook* const>{} : found->second;
  }
};

using Registry = std::shared_ptr<const detail::HookRegistry>;

}  // namespace tenter
