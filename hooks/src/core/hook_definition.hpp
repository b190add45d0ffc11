#pragma once

#include <algorithm>
#include <stdexcept>
#include <variant>
#include <vector>

#include <tenter/hooks/hook.hpp>

#include "core/matcher.hpp"

namespace tenter {

/// A hook's failure that blocks, whatever its `OnFailure` says.
class BlockingFailure : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// What narrows a hook beyond its public options.
struct HookScope {
  enum class Results { any, succeeded, failed };

  Results results = Results::any;
  /// The subjects for which an identical hook has run already.
  std::vector<Matcher> except;
};

struct detail::HookDefinition {
  using Handler =
      std::variant<HookHandler<BeforeToolContext, Verdict>,
                   HookHandler<AfterToolContext, Amendment>, HookHandler<SessionContext, Guidance>>;

  std::string name;
  Timing timing;
  Matcher matcher;
  HookOptions options;
  Handler handler;
  HookScope scope;

  [[nodiscard]] bool selects(std::string_view subject) const {
    const auto matches = [&](const Matcher& other) { return other.matches(subject); };
    return matches(matcher) && std::ranges::none_of(scope.except, matches);
  }

  static Hook make(std::string name, Timing timing, Handler handler, HookOptions options,
                   HookScope scope = {});
  static const auto& of(const Hook& hook) { return hook.definition_; }
};

}  // namespace tenter
