#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/io/json.hpp>

// The index of calls is a table of chunks, each for sixteen steps of one session. A chunk says
// where its steps' records are, and which steps have which terms: tools, paths, hosts and so on. A
// search scans the chunks' Bloom filters, picks steps by their terms, and folds those steps'
// records as the audit does. So the index may give too many steps, but never too few.

namespace tenter {

class CallFilter;

/// The first byte of a term.
enum class TermKind : char {
  tool = 't',
  outcome = 'o',
  path = 'p',
  /// The step changed more files than it lists.
  unlisted_paths = 'u',
  /// `PORT HOST`
  host = 'h',
  decider = 'd',
  hook = 'k',
};

/// The numbers of a session's records, with both ends.
struct RecordRange {
  std::int64_t first = 0;
  std::int64_t last = 0;

  bool operator==(const RecordRange&) const = default;
};

struct IndexedStep {
  int number = 0;
  /// Each of its calls has a time between these, in microseconds.
  std::int64_t oldest = INT64_MAX;
  std::int64_t newest = 0;
  /// How many of them have no result.
  int open_calls = 0;
  /// The reply comes first.
  std::vector<RecordRange> records;

  bool operator==(const IndexedStep&) const = default;
};

/// The call that started a child session, by its step and the numbers of two records.
struct SpawningCall {
  int step = 0;
  std::int64_t reply = 0;
  std::int64_t intent = 0;

  bool operator==(const SpawningCall&) const = default;
};

json::array to_json(const std::vector<SpawningCall>& calls);
std::vector<SpawningCall> spawning_calls_in(const json::value& stored);

/// 512 bits. Which ones a term sets is part of the stored format.
using BloomFilter = std::array<std::uint64_t, 8>;

/// Also part of the stored format.
std::uint64_t stable_hash(std::string_view text);

class IndexChunk {
 public:
  static constexpr int max_steps = 16;
  static int number_for(int step) { return (step - 1) / max_steps; }

  /// Nothing if `text` is not what `encode` gives.
  static std::optional<IndexChunk> decode(std::string_view text);
  [[nodiscard]] std::string encode() const;

  /// Adds the step if it is new.
  IndexedStep& step(int number);
  void add_term(int step, TermKind kind, std::string_view text);
  /// Puts what was indexed earlier before what this has. The result does not depend on where the
  /// records were divided between the two.
  void merge(const IndexChunk& earlier);

  [[nodiscard]] const std::map<int, IndexedStep>& steps() const { return steps_; }
  /// Those that may have a call which `filter` accepts, at whatever time.
  [[nodiscard]] std::vector<IndexedStep> steps_for(const CallFilter& filter,
                                                   const std::string& workspace) const;
  [[nodiscard]] BloomFilter bloom_filter() const;
  /// The oldest and the newest of its steps' times.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> times() const;

  bool operator==(const IndexChunk&) const = default;

  /// For a child session: the calls that led to it, from the root's down.
  std::vector<SpawningCall> ancestors;

 private:
  /// A bit for each step.
  using StepSet = std::uint32_t;

  [[nodiscard]] StepSet steps_with(TermKind kind, const auto& accepts) const;
  [[nodiscard]] StepSet open_steps() const;

  std::map<int, IndexedStep> steps_;
  std::map<std::string, StepSet, std::less<>> terms_;
};

/// A chunk with a call that `filter` accepts has all the bits of one of these. There are at most 8.
std::vector<BloomFilter> bloom_filters_for(const CallFilter& filter);

}  // namespace tenter
