#pragma once

#include <tenter/io/strings.hpp>
#include <tenter/shell/arguments.hpp>

#include "risk/call_facts.hpp"

namespace tenter::risk {

using shell::Access;
using shell::Arguments;
using shell::Command;
using shell::FileUse;
using shell::one_of;
using shell::Word;
using shell::Words;

using Shapes = std::vector<std::string_view>;

/// One kind of accident. A call breaks the rule if it has one of the shapes, or fails one of the
/// tests. To cover another program, add a shape.
struct RiskRule {
  std::string_view name;
  /// Follows the command: "`git reset --hard` would …".
  std::string_view harm;
  std::string_view safer_way;
  /// Programs as for `one_of`, then their arguments as for `Arguments::fit`.
  Shapes shapes;
  bool (*by_command)(const Command&, const CallFacts&) = nullptr;
  bool (*by_file)(const FileUse&, const CallFacts&) = nullptr;
  /// Where a command does no harm after all.
  bool (*excuses)(const Command&, const CallFacts&) = nullptr;
  /// In the workspace, `before_apply` sees its harm itself. So a command on an overlay may run.
  bool shows_in_changes = false;
};

using RiskRules = std::vector<RiskRule>;

RiskRules git_rules();
RiskRules file_rules();
RiskRules database_rules();
RiskRules infrastructure_rules();
RiskRules publishing_rules();
RiskRules download_rules();
RiskRules process_rules();
RiskRules secret_rules();

inline bool has_shape(const Command& command, std::string_view shape) {
  return one_of(command.program, take_field(shape, " ")) && Arguments{command.args}.fit(shape);
}

}  // namespace tenter::risk
