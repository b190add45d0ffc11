#pragma once

#include <compare>

#include "audit/undone_steps.hpp"
#include "records/record.hpp"
#include "search/chunk.hpp"

namespace tenter {

struct ChunkId {
  /// 0 for the root session.
  int child = 0;
  int number = 0;

  auto operator<=>(const ChunkId&) const = default;
};

/// Sorts some of a session's records into chunks. It gives each record to the step whose calls the
/// audit's fold changes by it, so the two must change together.
class ChunkBuilder {
 public:
  /// Goes on from an earlier one's `state`, or from the first record if that is empty. Nothing
  /// if it is damaged.
  static std::optional<ChunkBuilder> from_state(std::string_view state);

  void add(std::int64_t sequence, const Record& stored);

  [[nodiscard]] std::string state() const;
  [[nodiscard]] UndoneSteps undone_steps() const;
  /// Whether earlier records may have started the chunk.
  [[nodiscard]] bool may_be_stored(ChunkId id) const;

  /// These have only what was added.
  std::map<ChunkId, IndexChunk> chunks;
  std::string tenant;

 private:
  /// Of the root, or of a child session.
  struct Position {
    int step = 0;
    /// That step's record.
    std::int64_t reply = 0;
    /// The steps up to this one are another session's, which a fork has copied.
    int inherited = 0;
    std::vector<SpawningCall> ancestors;
    /// What `step` was before any record was added.
    int step_at_first = 0;
  };
  class StepWriter;

  std::optional<int> advance(Position& position, std::int64_t sequence, const Record& record);

  std::map<int, Position> positions_;
  /// Each with the root's step at that time. They bear on the calls of any earlier chunk.
  std::vector<std::pair<record::Undone, int>> undos_;
  /// The session that this one is a fork of, until the records copied from it end.
  std::string original_;
};

}  // namespace tenter
