#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include <tenter/io/task.hpp>

namespace tenter {

/// Keeps each tenant to its share of something that the whole process has. Any loop may use it.
class TenantPlaces {
 public:
  /// Waits for one of the tenant's `share` places. Gives null if it is cancelled first. Must be
  /// awaited shielded.
  Task<std::shared_ptr<void>> take(std::string tenant, std::size_t share);

 private:
  std::shared_ptr<void> try_to_take(const std::string& tenant, std::size_t share);

  std::mutex mutex_;
  std::map<std::string, std::size_t> taken_;
};

}  // namespace tenter
