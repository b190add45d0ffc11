#include <fmt/format.h>

#include <tenter/hooks/builtin/protect_paths.hpp>
#include <tenter/io/blocking.hpp>

#include "protection/file_keeper.hpp"

namespace tenter {

Hook protect_paths_hook(const std::vector<ProtectedPath>& paths, ProtectionOptions options) {
  return before_tool("protect_paths",
                     [protection = std::make_shared<const Protection>(paths, std::move(options))](
                         const BeforeToolContext& call) -> Task<Verdict> {
                       const Effects& effects = call.effects();
                       const shell::Analysis& analysis = call.parsed_command();
                       if (!effects.writes.empty() ||
                           std::ranges::any_of(analysis.files, &shell::FileUse::changes)) {
                         std::string refusal =
                             co_await blocking([&] { return protection->refusal_of(call); });
                         if (!refusal.empty()) co_return Verdict::skip(std::move(refusal));
                       }
                       if (effects.unknown || !analysis.only_reads())
                         wrap_tool(call, keep_files(protection, call));
                       co_return Verdict::proceed();
                     },
                     {.on_failure = OnFailure::block, .guard = true});
}

}  // namespace tenter
