#include "acp/editor_session.hpp"

#include <algorithm>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/runtime/check_call.hpp>

#include "acp/questions.hpp"
#include "acp/updates.hpp"
#include "assembly/assembly.hpp"
#include "async/scope_exit.hpp"
#include "text/shell_quoting.hpp"

namespace tenter::app {
namespace {

using detail::RpcError;
using detail::RpcPeer;

constexpr Duration poll_pause = std::chrono::milliseconds{5};

Approval cancelled() {
  return Approval::deny("The run was cancelled.", "cancellation");
}

std::string command_line_of(const McpServerSpec& spec) {
  std::string line = shell_argument(spec.command);
  for (const std::string& word : spec.args) line += ' ' + shell_argument(word);
  return line;
}

}  // namespace

EditorSession::EditorSession(RpcPeer& editor, std::shared_ptr<Project> its_project,
                             AgentState state)
    : project{std::move(its_project)}, editor_{editor}, state_{std::move(state)} {
  events_.subscribe([this](const Event& event) {
    if (auto update = update_for(event)) show(std::move(*update));
  });
}

void EditorSession::show(json::object update) {
  editor_.notify("session/update", {{"sessionId", id()}, {"update", std::move(update)}});
}

/// An editor keeps stderr out of sight.
void EditorSession::warn_once(const std::string& warning) {
  if (shown_warnings_.insert(warning).second) show(remark("Warning: " + warning));
}

void EditorSession::use_servers(std::vector<McpServerSpec> specs) {
  offered_servers_ = std::move(specs);
  servers_.clear();
}

void EditorSession::replay() {
  const HookManager& hooks = policy_of(project->agent).hooks();
  for (json::object& update : updates_for(state_, hooks)) show(std::move(update));
}

Task<std::string_view> EditorSession::prompt(EditorPrompt given, json::value request_id) {
  if (!prompts_.empty() && !prompts_.back().is_cancelled)
    throw RpcError{RpcError::invalid_request, "a prompt is under way; wait for it, or cancel it"};
  const auto entry = prompts_.emplace(prompts_.end());
  entry->request_id = std::move(request_id);
  const ScopeExit listed{[&] { prompts_.erase(entry); }};
  const auto caller = co_await asio::this_coro::cancellation_state;
  try {
    while (entry != prompts_.begin()) co_await sleep_for(poll_pause);
    co_await project->agent.refresh();
    Equipment equipment = co_await equip();
    Images images = co_await take_images(given);
    state_.add_prompt(std::move(given.text), std::move(images));
    const RunResult result = co_await run_agent(
        state_, *equipment.model, std::move(equipment.tools), std::move(equipment.options));
    if (!is_cancelled(caller)) co_return conclude(result);
  } catch (...) {
    if (!is_cancelled(caller)) throw;
  }
  co_return "cancelled";
}

/// An editor has cleared its input by now, so one bad image does not fail the prompt.
Task<Images> EditorSession::take_images(EditorPrompt& given) {
  Images images;
  for (std::string& encoded : given.images) {
    auto decode = [text = std::move(encoded)] { return Image::from_base64(text); };
    try {
      images.push_back(co_await off_loop(std::move(decode)));
    } catch (const std::invalid_argument& problem) {
      show(remark(fmt::format("Warning: an image is left out: {}", problem.what())));
      append_line(given.text, fmt::format("[An image is left out: {}.]", problem.what()));
    }
  }
  co_return images;
}

Task<Equipment> EditorSession::equip() {
  for (const std::string& warning : policy_of(project->agent).settings().warnings)
    warn_once(warning);
  co_await admit_servers();

  Equipment equipment = project->agent.equipment();
  equipment.options.emitter = &events_;
  std::vector<McpServer>& servers = equipment.options.mcp_servers;
  for (const auto& server : servers_) {
    std::erase_if(servers,
                  [&](const McpServer& other) { return other.prefix() == server->prefix(); });
    servers.push_back(*server);
  }
  for (const McpStatus& status :
       co_await start_servers(policy_of(project->agent).allowed(servers))) {
    if (!status.error.empty())
      warn_once(fmt::format("the MCP server {} failed: {}", status.name, status.error));
  }
  equipment.options.keeps_background_commands = true;
  co_return equipment;
}

Task<> EditorSession::admit_servers() {
  const auto caller = co_await asio::this_coro::cancellation_state;
  while (!offered_servers_.empty()) {
    const McpServerSpec spec = offered_servers_.front();
    std::string objection = co_await objection_to(spec);
    if (is_cancelled(caller)) co_return;
    std::erase(offered_servers_, spec);
    try {
      if (objection.empty()) servers_.push_back(project->server_for(spec));
    } catch (const std::invalid_argument& mistake) {
      objection = mistake.what();
    }
    if (!objection.empty())
      warn_once(fmt::format("the MCP server {} is left out: {}", spec.name, objection));
  }
}

/// Its command meets the hooks and the rules. The mode has no say, since the user set it up.
Task<std::string> EditorSession::objection_to(const McpServerSpec& spec) {
  if (spec.command.empty())
    co_return spec.url.empty() ? "Tenter has only stdio and Streamable HTTP" : "";
  json::object args{{"command", command_line_of(spec)}};
  const CheckedCall checked = co_await project->agent.check(state_, "run_command", std::move(args));
  if (checked.action == CheckedCall::Action::allow || checked.decider == Decider::mode)
    co_return "";
  if (checked.action != CheckedCall::Action::ask) co_return checked.reason;
  const ApprovalRequest request{
      checked.call, fmt::format("it starts the MCP server {}, and {}", spec.name, checked.reason)};
  events_.emit({.type = EventType::tool_started, .call = &checked.call});
  const bool is_allowed = (co_await ask(request)).action() == Approval::Action::allow;
  const CallResult result{is_allowed ? Outcome::ok : Outcome::denied,
                          is_allowed ? "Allowed." : "Declined."};
  events_.emit({.type = EventType::tool_finished, .call = &checked.call, .call_result = &result});
  co_return is_allowed ? "" : "the user declined it";
}

std::string_view EditorSession::conclude(const RunResult& result) {
  if (result.status == RunStatus::failed) throw RpcError{RpcError::internal_error, result.error};
  if (result.status != RunStatus::limit) return "end_turn";
  show(remark("Stopped: " + result.error));
  switch (result.reason) {
    case EndReason::prompt_blocked:
      return "refusal";
    case EndReason::token_budget:
    case EndReason::output_limit:
      return "max_tokens";
    case EndReason::max_steps:
    case EndReason::repeats:
      return "max_turn_requests";
    default:
      return "end_turn";
  }
}

void EditorSession::cancel() {
  if (prompts_.empty() || std::exchange(prompts_.back().is_cancelled, true)) return;
  editor_.cancel(prompts_.back().request_id);
}

Task<> EditorSession::end() {
  cancel();
  while (!prompts_.empty()) co_await sleep_for(poll_pause);
  Equipment equipment = project->agent.equipment();
  equipment.options.emitter = &events_;
  co_await end_session(state_, std::move(equipment.options));

  std::vector<McpServer> ours_alone;
  for (const auto& server : std::exchange(servers_, {})) {
    if (server.use_count() == 1) ours_alone.push_back(*server);
  }
  co_await close_servers(std::move(ours_alone));
}

Task<std::optional<json::object>> EditorSession::request_of_editor(std::string method,
                                                                   json::object params) {
  params["sessionId"] = id();
  RpcPeer::Request request{editor_, std::move(method), std::move(params)};
  editor_.send(request);
  if (!co_await request.wait(Duration::max())) co_return std::nullopt;
  co_return request.take_result();
}

Task<Approval> EditorSession::ask(const ApprovalRequest& request) {
  const auto answer =
      co_await request_of_editor("session/request_permission", question_about(request));
  co_return answer ? approval_in(*answer) : cancelled();
}

Task<Approval> EditorSession::ask_question(const ApprovalRequest& request, bool in_form) {
  std::string method = in_form ? "elicitation/create" : "session/request_permission";
  json::object params = in_form ? form_for(request) : choice_for(request);
  const auto answer = co_await request_of_editor(std::move(method), std::move(params));
  if (!answer) co_return cancelled();
  co_return in_form ? answer_in_form(*answer) : answer_in_choice(*answer, request);
}

}  // namespace tenter::app
