#pragma once

#include <algorithm>
#include <stdexcept>
#include <variant>
#include <vector>

#include <tenter/hooks/hook.hpp>

#include "core/calls.hpp"
#include "core/matcher.hpp"

namespace tenter {

class PermissionRule;

/// A hook's failure that blocks, whatever its `OnFailure` says.
class BlockingFailure : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// Which calls or events a hook is for.
struct Selector {
  Selector(std::string_view matcher_text, std::string_view condition_text,
           const std::filesystem::path& folder = {});

  [[nodiscard]] bool selects(const Invocation& call) const {
    return (matcher.matches(call.tool()) ||
            (is_typed_command(call) && matcher.matches("run_command"))) &&
           (!condition || meets_condition(call));
  }
  [[nodiscard]] bool meets_condition(const Invocation& call) const;

  Matcher matcher;
  std::shared_ptr<const PermissionRule> condition;
};

/// What external hooks have beyond the public options.
struct HookScope {
  enum class Results { any, succeeded, failed };

  Results results = Results::any;
  /// Where an identical hook has run already.
  std::vector<Selector> except;
  /// It waits for its session's `hook_gate` first.
  bool starts_process = false;
  /// No chain waits for its work.
  bool is_async = false;
  /// Where the path in its condition starts. Empty: at the call's workspace.
  std::filesystem::path folder;
  /// It is a program or a URL.
  bool is_external = false;
};

struct detail::HookDefinition {
  using Handler =
      std::variant<HookHandler<BeforeToolContext, Verdict>, HookHandler<ApplyContext, Verdict>,
                   HookHandler<ConnectContext, Verdict>, HookHandler<AfterToolContext, Amendment>,
                   HookHandler<SessionContext, Guidance>>;

  std::string name;
  Timing timing;
  Selector selector;
  HookOptions options;
  Handler handler;
  HookScope scope;

  [[nodiscard]] bool selects(const Invocation& call) const {
    return selector.selects(call) && (scope.except.empty() || !excepts(call));
  }
  [[nodiscard]] bool excepts(const Invocation& call) const;

  [[nodiscard]] bool selects(std::string_view subject) const {
    const auto takes = [&](const Selector& other) {
      return !other.condition && (subject.empty() || other.matcher.matches(subject));
    };
    return takes(selector) && std::ranges::none_of(scope.except, takes);
  }

  static Hook make(std::string name, Timing timing, Handler handler, HookOptions options,
                   HookScope scope = {});
  static const auto& of(const Hook& hook) { return hook.definition_; }
};

}  // namespace tenter
