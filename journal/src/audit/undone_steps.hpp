#pragma once

#include <algorithm>
#include <vector>

#include <tenter/journal/audit.hpp>

#include "records/record.hpp"

namespace tenter {

/// Follows a session's undos and redos, to tell which steps' changes stand undone.
class UndoneSteps {
 public:
  /// `step` is the session's latest.
  void add(const record::Undone& undone, int step) {
    if (undone.to_step) {
      before_undos_.push_back(now());
      // Going back to a step also takes back the undos that came after it.
      const auto later = std::ranges::lower_bound(history_, *undone.to_step, {}, &State::step);
      std::vector<int> steps = later == history_.begin() ? std::vector<int>{} : (later - 1)->undone;
      for (int number = *undone.to_step; number <= step; ++number) {
        if (!std::ranges::binary_search(undone.not_undoable, number)) steps.push_back(number);
      }
      history_.push_back({step, std::move(steps)});
    } else if (undone.is_redo && !before_undos_.empty()) {
      history_.push_back({step, std::move(before_undos_.back())});
      before_undos_.pop_back();
    }
  }

  /// In ascending order.
  [[nodiscard]] std::vector<int> now() const {
    return history_.empty() ? std::vector<int>{} : history_.back().undone;
  }

  /// Sets the call's `step_undone`.
  void mark(AuditEntry& call) const {
    call.step_undone = !call.changed.empty() && !history_.empty() &&
                       std::ranges::binary_search(history_.back().undone, call.root_step());
  }

 private:
  struct State {
    int step = 0;
    std::vector<int> undone;
  };

  /// After each undo and redo.
  std::vector<State> history_;
  /// For each undo that has not been taken back.
  std::vector<std::vector<int>> before_undos_;
};

}  // namespace tenter
