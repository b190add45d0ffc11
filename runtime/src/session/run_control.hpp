#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <tenter/runtime/approval.hpp>
#include <tenter/tools/tool.hpp>

#include "session/budget.hpp"

namespace tenter {

/// A message from a host's queue.
struct QueuedMessage {
  std::int64_t number = 0;
  std::string text;
  Images images;
};

/// How a host steers and ends one run, and stores its records.
class RunControl {
 public:
  virtual ~RunControl() = default;

  /// Stands in for `JournalStore::append`.
  virtual Task<> commit(std::int64_t expected, std::vector<Record> records) = 0;
  /// A permit to start processes, for as long as the result lives. Null if cancelled.
  virtual Task<std::shared_ptr<void>> await_process_permit() = 0;
  /// The same for a background command, with no wait. Null if the tenant has too many.
  virtual std::shared_ptr<void> try_background_permit() = 0;
  /// Waits for the answer to an approval that has been committed. Nothing if cancelled.
  virtual Task<std::optional<Approval>> await_answer(std::string id) = 0;
  /// The same with no wait.
  virtual Task<std::optional<Approval>> find_answer(std::string id) = 0;

  /// The number of the message whose run this is.
  std::int64_t message = 0;
  /// By `CallStart::wait_id`.
  std::map<std::string, ToolResult> client_results;
  /// They join the run at its next step.
  std::deque<QueuedMessage> steering;
  /// How the run ends, in place of its next request to the model.
  std::optional<Ending> ending;
  /// With `ending`: no further call starts, and a new prompt is dropped.
  bool ends_at_once = false;
  /// Nothing more is stored, so the journal is left as by a crash, for another run to go on from.
  bool is_abandoned = false;
};

}  // namespace tenter
