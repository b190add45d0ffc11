#pragma once

#include <tenter/hooks/external_hooks.hpp>
#include <tenter/hooks/hook_manager.hpp>

namespace bench {

/// One kind of hook, and a call that gives it its usual work.
struct HookCase {
  enum class Effect { none, skips, fails, times_out };

  std::string name;
  tenter::Hook hook;
  /// For a call that is to be parsed and analysed anew each time. Otherwise one call is reused.
  std::function<tenter::Invocation()> new_call;
  Effect effect = Effect::none;
};

struct CaseSetup {
  std::filesystem::path folder;
  tenter::ExternalHooks& external;
  /// Of an HTTP hook, if there is to be one.
  std::string url;
};

std::vector<HookCase> hook_cases(const CaseSetup& setup);

/// `length` hooks of the case's kind. One that skips comes last, after some that do not.
tenter::HookManager chain_of(const HookCase& kind, int length);

/// Throws unless each hook of `chain` has done its part `calls` times.
void verify(const HookCase& kind, const tenter::HookManager& chain, std::uint64_t calls);

/// A bare `asio::post`.
tenter::Task<> yield();

}  // namespace bench
