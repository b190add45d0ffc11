#include "loop/batch.hpp"

#include "async/task_group.hpp"
#include "core/tool_definition.hpp"
#include "loop/call_path.hpp"
#include "permission/rule_book.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_overlapping_calls = 16;

bool is_read_only(const RunContext& run, const ToolCall& request) {
  const Tool* tool = run.tools.find(request.name);
  return tool && detail::ToolDefinition::of(*tool).options.read_only;
}

Task<> settle(RunContext& run, StepChanges& changes, std::size_t index, bool& deferred) {
  if (!co_await settle_call(run, changes, index)) deferred = true;
}

}  // namespace

Task<> settle_open_calls(RunContext& run) {
  StepChanges changes{run.snapshots, run.session,
                      run.hooks.has_hooks(Timing::before_apply) ||
                          detail::RuleBook::of(run.guard).restricts_editing()};
  TaskGroup group{co_await asio::this_coro::executor};
  bool deferred = false;
  bool only_reads_running = true;
  for (std::size_t index = 0; index < run.state.open_calls.size(); ++index) {
    if (run.state.open_calls[index].result) continue;
    const bool reads = is_read_only(run, run.state.requested_call(index));
    const bool overlaps = reads && only_reads_running;
    co_await group.join(overlaps ? max_overlapping_calls - 1 : 0);
    if (deferred && !overlaps) break;
    group.spawn(settle(run, changes, index, deferred));
    only_reads_running = reads;
  }
  co_await group.join();
}

}  // namespace tenter
