#include "search/chunk_builder.hpp"

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "audit/call_filter.hpp"
#include "store/chain.hpp"

namespace tenter {

/// Adds what one record says to its step.
class ChunkBuilder::StepWriter {
 public:
  StepWriter(IndexChunk& chunk, int step, WallTime time)
      : chunk_{chunk}, step_{chunk.step(step)}, time_{ticks_of(time)} {}

  void add_record(std::int64_t sequence) {
    std::vector<RecordRange>& ranges = step_.records;
    if (ranges.empty() || ranges.back().last != sequence - 1) ranges.push_back({sequence});
    ranges.back().last = sequence;
  }

  void operator()(const auto& /*other*/) {}
  void operator()(const record::Replied& reply) {
    add_time();
    step_.open_calls += static_cast<int>(reply.message->calls.size());
    for (const ToolCall& call : reply.message->calls) add(TermKind::tool, preview(call.name));
  }
  void operator()(const record::Asked& asked) { add(asked.hooks); }
  void operator()(const record::Answered& answered) {
    add(TermKind::decider, answered.by);
    add(TermKind::decider, to_string(Decider::approver));
  }
  void operator()(const record::Intent& intent) { add(intent.trace); }
  void operator()(const record::Result& result) {
    add(result.trace);
    add(TermKind::outcome, to_string(result.outcome));
    --step_.open_calls;
  }
  void operator()(const record::Changed& changed) {
    add(changed.hooks);
    for (const std::string& path : changed.paths) add(TermKind::path, path);
    for (const std::string& path : changed.rejected) add(TermKind::path, path);
    if (changed.total) add(TermKind::unlisted_paths, "");
  }
  void operator()(const record::Connecting& to) { add_host(to.host, to.port); }
  void operator()(const record::Connected& connected) {
    add(connected.hooks);
    add_host(connected.connection.host, connected.connection.port);
    add(TermKind::decider, connected.connection.decided_by);
  }
  void operator()(const record::Hooked& hooked) { add(TermKind::hook, hooked.hook.name); }

 private:
  void add(TermKind kind, std::string_view text) { chunk_.add_term(step_.number, kind, text); }

  void add(const PackedHooks& hooks) {
    for (const HookTrace& hook : hooks.unpacked()) {
      add(TermKind::hook, hook.name);
      if (!has_answered(hook)) continue;
      add(TermKind::decider, hook.name);
      add(TermKind::decider, to_string(Decider::hook));
    }
  }

  void add(const CallTrace& trace) {
    add_time();
    add(trace.hooks);
    for (const std::string& path : trace.paths) add(TermKind::path, path);
    if (trace.decided_by.empty()) return;
    add(TermKind::decider, trace.decided_by);
    add(TermKind::decider, to_string(trace.decider));
  }

  void add_host(std::string_view host, int port) {
    add(TermKind::host, fmt::format("{} {}", port, host));
  }

  void add_time() {
    step_.oldest = std::min(step_.oldest, time_);
    step_.newest = std::max(step_.newest, time_);
  }

  IndexChunk& chunk_;
  IndexedStep& step_;
  std::int64_t time_;
};

std::optional<ChunkBuilder> ChunkBuilder::from_state(std::string_view state) try {
  ChunkBuilder builder;
  if (state.empty()) return builder;
  json::parse_options options;
  options.allow_invalid_utf8 = true;
  const json::value stored = json::parse(state, {}, options);
  builder.tenant = stored.at(0).as_string();
  builder.original_ = stored.at(1).as_string();
  for (const json::value& item : stored.at(2).as_array()) {
    const int step = item.at(1).to_number<int>();
    builder.positions_[item.at(0).to_number<int>()] = {step, item.at(2).as_int64(),
                                                       item.at(3).to_number<int>(),
                                                       spawning_calls_in(item.at(4)), step};
  }
  for (const json::value& item : stored.at(3).as_array()) {
    record::Undone undone{.is_redo = item.at(2).as_bool()};
    if (!item.at(1).is_null()) undone.to_step = item.at(1).to_number<int>();
    for (const json::value& step : item.at(3).as_array())
      undone.not_undoable.push_back(step.to_number<int>());
    builder.undos_.emplace_back(std::move(undone), item.at(0).to_number<int>());
  }
  return builder;
} catch (const std::exception&) {
  return std::nullopt;
}

std::string ChunkBuilder::state() const {
  json::array positions;
  for (const auto& [child, at] : positions_)
    positions.push_back({child, at.step, at.reply, at.inherited, to_json(at.ancestors)});
  json::array undos;
  for (const auto& [undone, step] : undos_) {
    const json::value to_step = undone.to_step ? json::value(*undone.to_step) : json::value();
    const std::vector<int>& gaps = undone.not_undoable;
    undos.push_back({step, to_step, undone.is_redo, json::array(gaps.begin(), gaps.end())});
  }
  return json::serialize(json::array{tenant, original_, std::move(positions), std::move(undos)});
}

UndoneSteps ChunkBuilder::undone_steps() const {
  UndoneSteps steps;
  for (const auto& [undone, step] : undos_) steps.add(undone, step);
  return steps;
}

bool ChunkBuilder::may_be_stored(ChunkId id) const {
  return id.number * IndexChunk::max_steps < positions_.at(id.child).step_at_first;
}

void ChunkBuilder::add(std::int64_t sequence, const Record& stored) {
  const auto& [child, record] = stored.unwrapped();
  Position& position = positions_[child];
  if (const auto* undone = stored.as<record::Undone>()) undos_.emplace_back(*undone, position.step);
  const int step = advance(position, sequence, record).value_or(0);
  if (!original_.empty() || step <= position.inherited || step > position.step) return;
  const auto [chunk, is_new] = chunks.try_emplace({child, IndexChunk::number_for(step)});
  if (is_new) chunk->second.ancestors = position.ancestors;
  StepWriter writer{chunk->second, step, record.time};
  writer.add_record(sequence);
  std::visit(writer, record.body);
}

/// Gives the step that the record says something about, if it is about a call.
std::optional<int> ChunkBuilder::advance(Position& position, std::int64_t sequence,
                                         const Record& record) {
  if (const auto* reply = record.as<record::Replied>()) {
    position.reply = sequence;
    ++position.step;
    return reply->message->calls.empty() ? std::nullopt : std::optional{position.step};
  }
  if (const auto* intent = record.as<record::Intent>(); intent && intent->child) {
    std::vector<SpawningCall> ancestors = position.ancestors;
    ancestors.push_back({position.step, position.reply, sequence});
    positions_[*intent->child].ancestors = std::move(ancestors);
  } else if (const auto* opened = record.as<record::Opened>(); opened && sequence == 1) {
    original_ = opened->forked_from;
  } else if (const auto* forked = record.as<record::Forked>()) {
    if (forked->session == original_) original_.clear();
    for (auto& [child, each] : positions_) each.inherited = each.step;
  }
  if (const auto* changed = record.as<record::Changed>())
    return changed->call_id.empty() ? position.step : changed->step.value_or(position.step);
  if (const auto* connecting = record.as<record::Connecting>()) return connecting->step;
  if (const auto* connected = record.as<record::Connected>()) return connected->step;
  if (const auto* hooked = record.as<record::Hooked>())
    return hooked->call_id.empty() ? std::nullopt : std::optional{hooked->step};
  const bool is_about_open_call = record.as<record::Asked>() || record.as<record::Answered>() ||
                                  record.as<record::Granted>() || record.as<record::Intent>() ||
                                  record.as<record::Result>();
  return is_about_open_call ? std::optional{position.step} : std::nullopt;
}

}  // namespace tenter
