#include <tenter/hooks/builtin/protect_paths.hpp>
#include <tenter/io/blocking.hpp>
#include <tenter/tools/guard.hpp>

#include "protection/protected_changes.hpp"

namespace tenter {
namespace {

/// A background command writes to the real files, so it is stopped beforehand.
void freeze_protected(const std::shared_ptr<const Protection>& protection, const Invocation& call) {
  for (const Protection::Rule& rule : protection->rules()) {
    if (rule.excepts(call)) continue;
    freeze_files(call, rule.pattern,
                 [protection, &rule, root = call.workspace()](const std::filesystem::path& file) {
                   return protection->rule_for(file, root) == &rule;
                 });
  }
}

/// Most calls that write are a file tool's, to an ordinary file.
bool is_plain_edit(const Protection& protection, const Invocation& call) {
  const Effects& effects = call.effects();
  return effects.commands.empty() && effects.writes.size() == 1 &&
         effects.writes.front().aliases.empty() &&
         protection.is_plainly_unprotected(effects.writes.front().real, call);
}

Task<Verdict> judge_call(const Protection& protection, const BeforeToolContext& call) {
  const Effects& effects = call.effects();
  const shell::Analysis& analysis = call.parsed_command();
  const bool changes_files =
      !effects.writes.empty() || std::ranges::any_of(analysis.files, &shell::FileUse::changes);
  if (changes_files && !is_plain_edit(protection, call)) {
    std::string refusal = co_await blocking([&] { return protection.refusal_of(call); });
    if (!refusal.empty()) co_return Verdict::skip(std::move(refusal));
  }
  if (effects.sandboxed) {
    open_control_files(call);
  } else if (!call.session_id().empty() && (effects.unknown || !analysis.only_reads())) {
    also_scan(call, co_await blocking([&] { return protection.paths_outside(call); }));
  }
  co_return Verdict::proceed();
}

}  // namespace

Hook protect_paths_hook(const std::vector<ProtectedPath>& paths, ProtectionOptions options) {
  const auto protection = std::make_shared<const Protection>(paths, std::move(options));
  return before_tool("protect_paths",
                     [protection](const BeforeToolContext& call) {
                       if (call.effects().background) freeze_protected(protection, call);
                       return judge_call(*protection, call);
                     },
                     {.on_failure = OnFailure::block, .guard = true})
      .with(before_apply(
          "protect_paths",
          [protection](const ApplyContext& call) { return judge_changes(*protection, call); },
          {.on_failure = OnFailure::block}));
}

}  // namespace tenter
