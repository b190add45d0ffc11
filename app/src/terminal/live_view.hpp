#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "terminal/progress.hpp"
#include "terminal/spinner.hpp"

namespace tenter::app {

/// An interactive session's runs, on a terminal: text as it streams, one line a call, the edits,
/// and a spinner in between.
class LiveView {
 public:
  LiveView(const asio::any_io_executor& executor, Progress& progress)
      : progress_{progress}, spinner_{executor} {}

  void show(const Event& event);

  Spinner& spinner() { return spinner_; }

  /// For the line that ends a run.
  std::int64_t context_tokens = 1;

 private:
  void show_call(const Event& event);
  void show_ending(const RunResult& result);

  Progress& progress_;
  Spinner spinner_;
  /// Each call's id, with what the spinner says of it.
  std::vector<std::pair<std::string, std::string>> running_;
  /// The calls whose diff a question has shown.
  std::set<std::string> asked_;
  std::int64_t latest_request_tokens_ = 0;
  std::int64_t total_tokens_ = 0;
};

}  // namespace tenter::app
