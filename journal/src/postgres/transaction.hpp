#pragma once

#include <algorithm>
#include <iterator>
#include <utility>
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

/// How many jobs may share the next transaction.
class BatchLimit {
 public:
  explicit BatchLimit(std::size_t usual) : usual_{usual}, next_{usual} {}

  std::size_t next() { return std::exchange(next_, usual_); }

  /// A job may be refused for what those before it did, which has been rolled back with it.
  /// So they commit first, and only the refusal of a transaction's first job stands.
  bool confirms_refusal_of(std::size_t job) {
    if (job > 0) next_ = job;
    return job == 0;
  }

 private:
  std::size_t usual_;
  std::size_t next_;
};

}  // namespace tenter::postgres
