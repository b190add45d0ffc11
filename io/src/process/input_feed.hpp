#pragma once

#include <string>
#include <string_view>

#include <tenter/io/condition.hpp>

namespace tenter {

/// The stdin of a program that is written to while it runs.
struct InputFeed {
  void write(std::string_view bytes) {
    unsent += bytes;
    changed.notify_one();
  }

  /// The program meets the end of its input once it has read what was written.
  void close() {
    closed = true;
    changed.notify_one();
  }

  std::string unsent;
  bool closed = false;
  Condition changed;
};

}  // namespace tenter
