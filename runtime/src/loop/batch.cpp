#include "loop/batch.hpp"

#include "async/task_group.hpp"
#include "core/tool_definition.hpp"
#include "loop/call_path.hpp"
#include "permission/rule_book.hpp"

namespace tenter {
namespace {

/// Neighbours of one kind run side by side.
enum class Overlap { none, reads, subagents };

Overlap overlap_of(const detail::ToolDefinition* tool) {
  if (tool && tool->subagents) return Overlap::subagents;
  return tool && tool->options.read_only ? Overlap::reads : Overlap::none;
}

std::size_t max_at_once(const detail::ToolDefinition& tool) {
  // A client's calls and questions wait together, but are put in the model's order.
  if (tool.is_clients || tool.asks_user) return 1;
  return tool.subagents ? 8 : 16;
}

Task<> settle(RunContext& run, StepChanges& changes, TaskGroup& group, std::size_t index,
              bool& deferred) {
  if (!co_await settle_call(run, changes, index)) deferred = true;
  if (run.session.halt() && run.working_children > 0) group.cancel();
}

}  // namespace

Task<> settle_open_calls(RunContext& run) {
  StepChanges changes{run.snapshots, run.session,
                      run.hooks.has_deciding_hooks(Timing::before_apply) ||
                          detail::RuleBook::of(run.guard).restricts_editing(),
                      run.hooks.has_hooks(Timing::before_apply)};
  TaskGroup group{co_await asio::this_coro::executor};
  const bool has_several = run.state.open_calls.size() > 1;
  bool deferred = false;
  std::optional<Overlap> running;
  for (std::size_t index = 0; index < run.state.open_calls.size(); ++index) {
    if (run.state.open_calls[index].result) continue;
    const Tool* tool = run.tools.find(run.state.requested_call(index).name);
    const auto* definition = tool ? &detail::ToolDefinition::of(*tool) : nullptr;
    const Overlap kind = overlap_of(definition);
    const bool overlaps = kind != Overlap::none && running.value_or(kind) == kind;
    const std::size_t others = overlaps ? max_at_once(*definition) - 1 : 0;
    co_await group.join(others);
    if (deferred && !overlaps) break;
    group.spawn(settle(run, changes, group, index, deferred));
    running = kind;
  }
  co_await group.join();
  if (has_several && !deferred) run.session.resources()->seen_files.drop_unformatted();
}

}  // namespace tenter
