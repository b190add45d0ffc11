#pragma once

#include <string_view>

#include <tenter/io/json.hpp>
#include <tenter/io/task.hpp>

namespace tenter {

/// What the shadow hooks of one session keep, apart from the other hooks' values. This one keeps
/// it in memory, and the runtime's also stores it.
class ShadowStore {
 public:
  virtual ~ShadowStore() = default;

  [[nodiscard]] const json::object& values() const { return values_; }
  /// Null removes the key.
  virtual void set_value(std::string_view key, json::value value) {
    if (value.is_null()) {
      values_.erase(key);
    } else {
      values_[key] = std::move(value);
    }
  }

  /// Sees to it that what shadow hooks have recorded is stored, even if the session never runs
  /// again. It must be awaited shielded, and does not throw.
  virtual Task<> flush() { co_return; }

 protected:
  json::object values_;
};

}  // namespace tenter
