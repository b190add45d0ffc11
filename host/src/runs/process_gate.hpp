#pragma once

#include <memory>
#include <mutex>
#include <string>

#include <tenter/io/task.hpp>

#include "runs/fair_queue.hpp"

namespace tenter {

/// Limits the calls that run processes, with each tenant getting its share. Any loop may use it.
class ProcessGate : public std::enable_shared_from_this<ProcessGate> {
 public:
  ProcessGate(std::size_t places, std::size_t places_per_tenant)
      : queue_{places, places_per_tenant} {}

  /// Awaited shielded, it gives null if cancelled.
  Task<std::shared_ptr<void>> enter(std::string tenant);
  /// Null if there is no place just now.
  std::shared_ptr<void> try_to_enter(std::string tenant);

 private:
  class Ticket;

  void admit_waiting();

  std::mutex mutex_;
  FairQueue<Ticket*> queue_;
};

}  // namespace tenter
