#pragma once

#include <set>

#include <fmt/ranges.h>

#include <tenter/io/text.hpp>

#include "log/log.hpp"
#include "replay/replay.hpp"

namespace tenter::app {

/// What `tenter check` does with shadow hooks: with `--shadow` they decide, and else it names them.
class ShadowFlag {
 public:
  explicit ShadowFlag(bool is_set) : is_set_{is_set} {}

  [[nodiscard]] bool is_set() const { return is_set_; }

  /// `hook`, which must have one part, as it is to be checked.
  [[nodiscard]] Hook applied_to(const Hook& hook) {
    if (!hook.options().shadow) return hook;
    if (is_set_) return as_deciding(hook);
    const Timing timing = hook.timing();
    if (is_for_calls(timing) && timing != Timing::after_tool) left_out_.insert(hook.name());
    return hook;
  }

  void warn_of_left_out() const {
    if (left_out_.empty()) return;
    log_warning("shadow hooks were left out: {}; add --shadow to let them decide here",
                printable_line(fmt::to_string(fmt::join(left_out_, ", "))));
  }

 private:
  bool is_set_;
  std::set<std::string> left_out_;
};

}  // namespace tenter::app
