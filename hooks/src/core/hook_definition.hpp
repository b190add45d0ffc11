#pragma once

#include <variant>

#include <tenter/hooks/hook.hpp>

#include "core/matcher.hpp"

namespace tenter::detail {

struct HookDefinition {
  using Handler = std::variant<HookHandler<BeforeToolContext, Verdict>,
                               HookHandler<AfterToolContext, Amendment>>;

  std::string name;
  Timing timing;
  Matcher matcher;
  HookOptions options;
  Handler handler;

  static Hook make(std::string name, Timing timing, Handler handler, HookOptions options);
  static const auto& of(const Hook& hook) { return hook.definition_; }
};

}  // namespace tenter::detail
