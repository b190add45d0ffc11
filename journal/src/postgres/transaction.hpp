#pragma once

#include <algorithm>
#include <iterator>
#include <vector>

#include "postgres/connection.hpp"

namespace tenter::postgres {

/// The statements of several parties, which share one commit. They must outlive it.
class Transaction {
 public:
  void add(const Statements& part) {
    for (const Statement& statement : part) statements_.push_back(&statement);
    ends_.push_back(std::ssize(statements_));
  }

  void run(Connection& connection) { results_ = connection.transact(statements_); }

  [[nodiscard]] std::size_t parts() const { return ends_.size(); }

  /// What lies beyond the parts, such as the commit, counts for the first.
  [[nodiscard]] std::size_t part_with(std::size_t statement) const {
    if (statement >= statements_.size()) return 0;
    return std::ranges::upper_bound(ends_, static_cast<std::ptrdiff_t>(statement)) - ends_.begin();
  }

  std::vector<Rows> take_results(std::size_t part) {
    const auto all = std::make_move_iterator(results_.begin());
    return {all + (part == 0 ? 0 : ends_[part - 1]), all + ends_[part]};
  }

 private:
  std::vector<const Statement*> statements_;
  std::vector<std::ptrdiff_t> ends_;
  std::vector<Rows> results_;
};

}  // namespace tenter::postgres
