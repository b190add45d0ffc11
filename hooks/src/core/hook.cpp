#include <array>
#include <stdexcept>

#include <fmt/format.h>

#include <tenter/hooks/hook.hpp>

#include "core/hook_definition.hpp"
#include "rules/permission_rule.hpp"

namespace tenter {

std::string_view to_string(Timing timing) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"before_tool", "after_tool", "permission_request", "before_model", "after_model",
       "user_prompt_submit", "stop", "session_start", "session_end", "notification", "pre_compact",
       "post_compact", "before_apply", "before_connect", "subagent_start", "subagent_stop"});
  return names.at(static_cast<std::size_t>(timing));
}

Selector::Selector(std::string_view matcher_text, std::string_view condition_text,
                   const std::filesystem::path& folder)
    : matcher{matcher_text},
      condition{condition_text.empty()
                    ? nullptr
                    : std::make_shared<const PermissionRule>(condition_text, RuleContext{folder})} {
}

bool detail::HookDefinition::excepts(const Invocation& call) const {
  return std::ranges::any_of(scope.except,
                             [&](const Selector& other) { return other.selects(call); });
}

bool Selector::meets_condition(const Invocation& call) const {
  return condition->selects(call);
}

Hook detail::HookDefinition::make(std::string name, Timing timing, Handler handler,
                                  HookOptions options, HookScope scope) {
  try {
    if (name.empty()) throw std::invalid_argument{"it needs a name, for logs and records"};
    if (options.timeout <= Duration::zero()) {
      throw std::invalid_argument{"its timeout must be positive; Duration::max() means none"};
    }
    if (options.on_failure == OnFailure::ask &&
        (!is_for_calls(timing) || timing == Timing::after_tool))
      throw std::invalid_argument{
          "it runs when nobody can be asked; let a failure block or proceed"};
    Selector selector{options.matcher, options.condition, scope.folder};
    return Hook{std::make_shared<const HookDefinition>(
        HookDefinition{name, timing, std::move(selector), std::move(options), std::move(handler),
                       std::move(scope)})};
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

const HookOptions& Hook::options() const {
  return definition_->options;
}

Hook Hook::with(const Hook& other) const {
  Hook both = *this;
  for (const Hook& part : other.parts()) both.others_.push_back(part.definition_);
  return both;
}

std::vector<Hook> Hook::parts() const {
  std::vector<Hook> all{Hook{definition_}};
  for (const auto& other : others_) all.push_back(Hook{other});
  return all;
}

Hook Hook::as_shadow() const {
  const auto shadow_of = [](const auto& definition) {
    auto copy = std::make_shared<detail::HookDefinition>(*definition);
    copy->options.shadow = true;
    return copy;
  };
  Hook all{shadow_of(definition_)};
  for (const auto& other : others_) all.others_.push_back(shadow_of(other));
  return all;
}

Hook before_apply(std::string name, HookHandler<ApplyContext, Verdict> handler,
                  HookOptions options) {
  return detail::HookDefinition::make(std::move(name), Timing::before_apply, std::move(handler),
                                      std::move(options));
}

Hook before_connect(std::string name, HookHandler<ConnectContext, Verdict> handler,
                    HookOptions options) {
  return detail::HookDefinition::make(std::move(name), Timing::before_connect, std::move(handler),
                                      std::move(options));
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

Hook after_tool_failure(std::string name, HookHandler<AfterToolContext, Amendment> handler,
                        HookOptions options) {
  return detail::HookDefinition::make(std::move(name), Timing::after_tool, std::move(handler),
                                      std::move(options), {HookScope::Results::failed});
}

Hook permission_request(std::string name, HookHandler<BeforeToolContext, Verdict> handler,
                        HookOptions options) {
  return detail::HookDefinition::make(std::move(name), Timing::permission_request,
                                      std::move(handler), std::move(options));
}

Hook session_hook(Timing timing, std::string name, HookHandler<SessionContext, Guidance> handler,
                  HookOptions options) {
  if (is_for_calls(timing)) {
    throw std::invalid_argument{
        fmt::format("the hook \"{}\" is for calls; make it with {}()", name, to_string(timing))};
  }
  return detail::HookDefinition::make(std::move(name), timing, std::move(handler),
                                      std::move(options));
}

}  // namespace tenter
