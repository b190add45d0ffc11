#include <stdexcept>

#include <fmt/format.h>

#include <tenter/hooks/hook.hpp>

#include "core/hook_definition.hpp"

namespace tenter {

std::string_view to_string(Timing timing) {
  return timing == Timing::before_tool ? "before_tool" : "after_tool";
}

Hook detail::HookDefinition::make(std::string name, Timing timing, Handler handler,
                                  HookOptions options) {
  try {
    if (name.empty()) throw std::invalid_argument{"it needs a name, for logs and records"};
    if (options.timeout <= Duration::zero()) {
      throw std::invalid_argument{"its timeout must be positive; Duration::max() means none"};
    }
    Matcher matcher{options.matcher};
    return Hook{std::make_shared<const HookDefinition>(
        HookDefinition{name, timing, std::move(matcher), std::move(options), std::move(handler)})};
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument{
        fmt::format("cannot define the hook \"{}\": {}", name, error.what())};
  }
}

const std::string& Hook::name() const {
  return definition_->name;
}

Timing Hook::timing() const {
  return definition_->timing;
}

Hook before_tool(std::string name, HookHandler<BeforeToolContext, Verdict> handler,
                 HookOptions options) {
  return detail::HookDefinition::make(std::move(name), Timing::before_tool, std::move(handler),
                                      std::move(options));
}

Hook after_tool(std::string name, HookHandler<AfterToolContext, Amendment> handler,
                HookOptions options) {
  return detail::HookDefinition::make(std::move(name), Timing::after_tool, std::move(handler),
                                      std::move(options));
}

}  // namespace tenter
