#pragma once

#include <optional>

#include <tenter/runtime/run_agent.hpp>

#include "replay/stage_checks.hpp"

namespace tenter::app {

/// One line of `tenter check`'s input: a call, or else its connection or its changes.
struct CheckLine {
  UserCall call;
  std::optional<Destination> connection;
  std::vector<SupposedChange> changes;

  /// These make it a test: the decision that it must get, and from whom, unless that is empty.
  std::optional<CheckedCall::Action> expected;
  std::string expected_by;
  std::string name;
};

/// `place` is for messages. Unless it `is_strict`, a line that is only a call may have other keys
/// too, as those of `tenter audit --json` do. Throws `UsageError`.
CheckLine parse_check_line(std::string_view text, const std::string& place, const ToolSet& tools,
                           bool is_strict);

}  // namespace tenter::app
