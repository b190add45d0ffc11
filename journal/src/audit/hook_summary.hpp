#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <tenter/journal/journal.hpp>

#include "core/latency_histogram.hpp"

namespace tenter {

/// What each hook did in many sessions. Its size does not grow with theirs.
class HookSummary {
 public:
  /// `feedback` is text for the model. Only a shadow hook's is on record.
  enum class Kind { stop, ask, allow, rewrite, feedback, failure };

  struct Example {
    Kind kind;
    std::string timestamp;
    std::string session_id;
    int step = 0;
    /// The reason, or the error.
    std::string text;
    /// These are empty for a session hook.
    std::string call_id;
    std::string tool;
    std::string summary;
  };

  struct Key {
    Timing timing;
    std::string name;
    bool shadow = false;

    friend auto operator<=>(const Key&, const Key&) = default;
  };

  struct Figures {
    LatencyHistogram runs;
    std::uint64_t dropped = 0;
    std::uint64_t cut_off = 0;
    /// By `Kind`.
    std::array<std::uint64_t, 6> counts{};
    /// The latest few of each kind, the newest first.
    std::vector<Example> examples;

    [[nodiscard]] std::uint64_t count(Kind kind) const {
      return counts.at(static_cast<std::size_t>(kind));
    }
  };

  /// Its trails must have been filtered by `from`.
  explicit HookSummary(std::optional<WallTime> from);

  /// Leaves out what a fork has inherited.
  void add(const AuditTrail& trail);

  std::map<Key, Figures> hooks;
  /// The period. If none was asked for, it starts with the first thing that was counted.
  std::string since;
  std::string until;
  /// Those in which something was counted.
  std::uint64_t sessions = 0;
  std::uint64_t calls = 0;
  /// Sessions that count only up to a record that does not verify.
  std::uint64_t damaged = 0;
  /// What was left out, if anything was.
  std::string cut;

 private:
  /// Counts the run. Gives null if there is no room for another hook.
  Figures* count(const HookTrace& hook);
  void add(const AuditEntry& call);
  void add(const AuditSessionHook& run);
};

std::string_view to_string(HookSummary::Kind kind);
/// As `tenter hooks report --json` prints it.
json::object to_json(const HookSummary& summary);

/// Over a host's sessions of one tenant, the newest first, until it has read as much as one request
/// may. It works off the loop.
Task<HookSummary> summarise_hooks(Journal journal, std::string tenant,
                                  std::optional<WallTime> since);

}  // namespace tenter
