#pragma once

#include <string_view>

namespace tenter {

/// Takes a connection's bytes as they arrive.
class Receiver {
 public:
  virtual void receive(std::string_view bytes) = 0;

  /// Once true, nothing more is awaited. What has arrived may still be delivered.
  bool has_enough = false;

 protected:
  ~Receiver() = default;
};

}  // namespace tenter
