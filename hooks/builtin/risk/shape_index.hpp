#pragma once

#include <map>

#include "risk/risk_rule.hpp"

namespace tenter::risk {

/// The rules' shapes by program, so that a longer table costs a call nothing.
class ShapeIndex {
 public:
  /// `rule` must stay where it is.
  void add(const RiskRule& rule) {
    for (const std::string_view shape : rule.shapes) {
      for (std::string_view programs = shape.substr(0, shape.find(' ')); !programs.empty();) {
        const std::string_view program = take_field(programs, "|");
        entries_[shell::holds(program, '*') ? any_program : program].emplace_back(&rule, shape);
      }
    }
  }

  /// Those that have a shape which the command fits.
  [[nodiscard]] std::vector<const RiskRule*> rules_for(const Command& command) const {
    std::vector<const RiskRule*> rules;
    const Arguments args{command.args};
    for (const std::string_view key : {std::string_view{command.program}, any_program}) {
      const auto entry = entries_.find(key);
      if (entry == entries_.end()) continue;
      for (auto [rule, shape] : entry->second) {
        if (one_of(command.program, take_field(shape, " ")) && args.fit(shape))
          rules.push_back(rule);
      }
    }
    return rules;
  }

 private:
  static constexpr std::string_view any_program = "*";

  std::map<std::string_view, std::vector<std::pair<const RiskRule*, std::string_view>>> entries_;
};

}  // namespace tenter::risk
