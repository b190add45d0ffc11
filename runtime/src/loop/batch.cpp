#include "loop/batch.hpp"

#include "async/task_group.hpp"
#include "core/tool_definition.hpp"
#include "loop/call_path.hpp"
#include "permission/rule_book.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_overlapping_calls = 16;

Task<> settle(RunContext& run, StepChanges& changes, std::size_t index, bool& deferred) {
  if (!co_await settle_call(run, changes, index)) deferred = true;
}

}  // namespace

Task<> settle_open_calls(RunContext& run) {
  StepChanges changes{run.snapshots, run.session,
                      run.hooks.has_hooks(Timing::before_apply) ||
                          detail::RuleBook::of(run.guard).restricts_editing()};
  TaskGroup group{co_await asio::this_coro::executor};
  const bool has_several = run.state.open_calls.size() > 1;
  bool deferred = false;
  bool only_reads_running = true;
  for (std::size_t index = 0; index < run.state.open_calls.size(); ++index) {
    if (run.state.open_calls[index].result) continue;
    const Tool* tool = run.tools.find(run.state.requested_call(index).name);
    const bool reads = tool && detail::ToolDefinition::of(*tool).options.read_only;
    const bool overlaps = reads && only_reads_running;
    // A client's calls wait together, but it hears of them in the model's order.
    const bool starts_at_once = overlaps && !detail::ToolDefinition::of(*tool).is_clients;
    co_await group.join(starts_at_once ? max_overlapping_calls - 1 : 0);
    if (deferred && !overlaps) break;
    group.spawn(settle(run, changes, index, deferred));
    only_reads_running = reads;
  }
  co_await group.join();
  if (has_several && !deferred) run.session.resources()->seen_files.drop_unformatted();
}

}  // namespace tenter
