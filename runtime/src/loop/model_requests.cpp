#include "loop/model_requests.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <tenter/io/random.hpp>

#include "core/standard_names.hpp"
#include "core/tool_definition.hpp"
#include "run/private_causes.hpp"
#include "run/run_spans.hpp"
#include "text/portable_name.hpp"

namespace tenter {
namespace {

/// Each at least halves the request, which takes the largest context down to the smallest.
constexpr int max_overflows = 8;
/// What the strictest provider takes.
constexpr std::size_t call_id_length = 9;

}  // namespace

ModelRequests::ModelRequests(RunContext& run, Model& model, const ContextManager* manager,
                             std::string system_prompt)
    : run_{run}, model_{model}, manager_{manager}, system_prompt_{std::move(system_prompt)} {
  declare_tools();
  if (!manager && !run.server_tools && !run.tools.find(spawn_tool) && !run.options.tracer)
    std::string{}.swap(system_prompt_);  // Thousands of sessions would each hold a copy.
}

void ModelRequests::declare_tools() {
  if (manager_)
    compactor_ = std::make_unique<Compactor>(run_, model_, *manager_,
                                             ConversationSetup{system_prompt_, tool_specs()});
  open();
}

std::vector<ToolSpec> ModelRequests::tool_specs() {
  short_names_.clear();
  std::vector<ToolSpec> specs;
  std::ptrdiff_t standard_tools = 0;
  for (const Tool& tool : run_.tools.all()) {
    if (run_.guard.hides(tool.name())) continue;
    const auto& definition = detail::ToolDefinition::of(tool);
    ToolSpec spec{definition.name, definition.description.view(), definition.schema_text.view()};
    if (has_short_form(spec.name)) spec.name = short_names_.emplace_front(short_form(spec.name));
    // The standard ones come first, for a server that takes only so many.
    const bool is_standard = standard_kind(spec.name) != ToolKind::other;
    specs.insert(is_standard ? specs.begin() + standard_tools++ : specs.end(), spec);
  }
  return specs;
}

void ModelRequests::restore_full_names(Reply& reply) const {
  if (short_names_.empty()) return;
  for (ToolCall& call : reply.message.calls) {
    if (const Tool* tool = tool_called(run_.tools, call.name)) call.name = tool->name();
  }
}

/// Some servers repeat an id. A result that a client sends twice must not answer a later call.
void ModelRequests::make_clients_ids_unique(Reply& reply) const {
  for (ToolCall& call : reply.message.calls) {
    const Tool* tool = run_.session.control ? run_.tools.find(call.name) : nullptr;
    if (!tool || !detail::ToolDefinition::of(*tool).is_clients) continue;
    const auto has_id = [&](const MessagePtr& earlier) { return earlier->call_id == call.id; };
    if (std::ranges::any_of(run_.state.history, has_id)) call.id = random_id(call_id_length);
  }
}

void ModelRequests::open() {
  std::vector<ToolSpec> specs = tool_specs();
  setup_bytes_ = system_prompt_.size();
  for (const auto& [name, description, schema] : specs)
    setup_bytes_ += name.size() + description.size() + schema.size();
  conversation_ = model_.open(
      {system_prompt_, std::move(specs), run_.session.id(), run_.state.window.summarised_steps()});
}

Task<> ModelRequests::reopen() {
  open();
  run_.session.deliver_prompts();
  co_await run_.session.commit_or_throw();
}

Task<std::optional<Reply>> ModelRequests::ask() {
  if (compactor_ && compactor_->is_nearly_full() && co_await compactor_->make_room())
    co_await reopen();
  for (int overflows = 0; !run_.session.halt(); ++overflows) {
    std::unique_ptr<ModelError> overflow;
    run_.begin_request(setup_bytes_ + run_.state.window.bytes());
    try {
      const ModelRequest request{model_, *conversation_, run_.state.window.messages(),
                                 system_prompt_};
      Reply reply = co_await request_reply(run_, request, *this);
      restore_full_names(reply);
      make_clients_ids_unique(reply);
      co_return std::move(reply);
    } catch (const ModelError& error) {
      run_.count_failed_attempt(error);
      if (error.kind != ModelError::Kind::context_overflow || !compactor_ ||
          overflows == max_overflows)
        throw;
      overflow = std::make_unique<ModelError>(error);
    } catch (...) {
      run_.count_abandoned_request();
      throw;
    }
    if (!co_await compactor_->recover_from(*overflow)) {
      if (run_.session.halt()) break;
      const std::string& obstacle = compactor_->obstacle();
      throw reworded(*overflow,
                     fmt::format("{} ({})", overflow->what(),
                                 obstacle.empty() ? "nothing is left to compact" : obstacle));
    }
    if (overflow->partial && !overflow->partial->message.text.empty())
      run_.emit({.type = EventType::retry,
                 .step = run_.session.step() + 1,
                 .text = shown_cause(run_.session, *overflow),
                 .attempt = overflows + 1});
    co_await reopen();
  }
  co_return std::nullopt;
}

Task<bool> ModelRequests::compact(std::string instructions) {
  return compactor_->compact_now(std::move(instructions));
}

void ModelRequests::on_text(std::string_view delta) {
  run_.streamed_bytes += delta.size();
  run_.emit({.type = EventType::text_delta, .step = run_.session.step() + 1, .text = delta});
}

void ModelRequests::on_reasoning(std::string_view delta) {
  run_.streamed_bytes += delta.size();
  run_.emit({.type = EventType::reasoning_delta, .step = run_.session.step() + 1, .text = delta});
}

void ModelRequests::on_retry(int attempt, Duration delay, const ModelError& error) {
  run_.report_retry(attempt, delay, error);
}

}  // namespace tenter
