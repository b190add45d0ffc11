#include "acp/editor_session.hpp"

#include <algorithm>

#include <boost/algorithm/string/replace.hpp>
#include <re2/re2.h>

#include <tenter/runtime/check_call.hpp>

#include "acp/updates.hpp"
#include "async/scope_exit.hpp"

namespace tenter::app {
namespace {

using detail::RpcError;
using detail::RpcPeer;

constexpr Duration poll_pause = std::chrono::milliseconds{5};

bool is_cancelled(const asio::cancellation_state& state) {
  return state.cancelled() != asio::cancellation_type::none;
}

std::string command_line_of(const McpServerSpec& spec) {
  const auto quoted = [](const std::string& word) {
    static const RE2 plain{R"([\w@%+:,./-][\w@%+=:,./-]*)"};
    return RE2::FullMatch(word, plain)
               ? word
               : '\'' + boost::replace_all_copy(word, "'", R"('\'')") + '\'';
  };
  std::string line = quoted(spec.command);
  for (const std::string& word : spec.args) line += ' ' + quoted(word);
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
  const HookManager& hooks = project->agent().policy().hooks();
  for (json::object& update : updates_for(state_.messages(), state_.workspace(), hooks))
    show(std::move(update));
}

Task<std::string_view> EditorSession::prompt(std::string text, json::value request_id) {
  if (!turns_.empty() && !turns_.back().is_cancelled)
    throw RpcError{RpcError::invalid_request, "a prompt is under way; wait for it, or cancel it"};
  const auto turn = turns_.emplace(turns_.end());
  turn->request_id = std::move(request_id);
  const ScopeExit listed{[&] { turns_.erase(turn); }};
  const auto caller = co_await asio::this_coro::cancellation_state;
  try {
    while (turn != turns_.begin()) co_await sleep_for(poll_pause);
    const auto settings_in_use = co_await project->begin_run();
    RunOptions options = co_await equip();
    const std::size_t messages_before = state_.messages().size();
    state_.add_prompt(std::move(text));
    const Agent& agent = project->agent();
    const RunResult result =
        co_await run_agent(state_, agent.model(), agent.policy().tools(), std::move(options));
    if (!is_cancelled(caller))
      co_return conclude(result, state_.messages().size() > messages_before);
  } catch (...) {
    if (!is_cancelled(caller)) throw;
  }
  co_return "cancelled";
}

Task<RunOptions> EditorSession::equip() {
  const Agent& agent = project->agent();
  for (const std::string& warning : agent.policy().settings().warnings) warn_once(warning);
  co_await admit_servers();

  RunOptions options = agent.run_options(events_);
  std::vector<McpServer>& servers = options.mcp_servers;
  for (const auto& server : servers_) {
    std::erase_if(servers,
                  [&](const McpServer& other) { return other.prefix() == server->prefix(); });
    servers.push_back(*server);
  }
  for (const McpStatus& status : co_await start_servers(agent.policy().allowed(servers))) {
    if (!status.error.empty())
      warn_once(fmt::format("the MCP server {} failed: {}", status.name, status.error));
  }
  co_return options;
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
  const Policy& policy = project->agent().policy();
  json::object args{{"command", command_line_of(spec)}};
  const CheckedCall checked = co_await check_call(state_, policy.tools(), "run_command",
                                                  std::move(args), policy.run_options());
  if (checked.action == CheckedCall::Action::allow || checked.decided_by.starts_with("mode:"))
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

std::string_view EditorSession::conclude(const RunResult& result, bool was_heard) {
  if (result.status == RunStatus::failed) throw RpcError{RpcError::internal_error, result.error};
  if (result.status != RunStatus::limit) return "end_turn";
  show(remark("Stopped: " + result.error));
  if (!was_heard) return "refusal";
  if (result.error.starts_with("the hook")) return "end_turn";
  static const RE2 is_about_tokens{"^[^;]*(output limit|tokens)"};
  return RE2::PartialMatch(result.error, is_about_tokens) ? "max_tokens" : "max_turn_requests";
}

void EditorSession::cancel() {
  if (turns_.empty() || std::exchange(turns_.back().is_cancelled, true)) return;
  editor_.cancel(turns_.back().request_id);
}

Task<> EditorSession::end() {
  cancel();
  while (!turns_.empty()) co_await sleep_for(poll_pause);
  const auto settings_in_use = co_await project->hold_settings();
  co_await end_session(state_, project->agent().run_options(events_));

  std::vector<McpServer> ours_alone;
  for (const auto& server : std::exchange(servers_, {})) {
    if (server.use_count() == 1) ours_alone.push_back(*server);
  }
  co_await close_servers(std::move(ours_alone));
}

Task<Approval> EditorSession::ask(const ApprovalRequest& request) {
  json::object params = question_about(request);
  params["sessionId"] = id();
  RpcPeer::Request question{editor_, "session/request_permission", std::move(params)};
  editor_.send(question);
  if (!co_await question.wait(Duration::max()))
    co_return Approval::deny("The run was cancelled.", "cancellation");
  co_return approval_in(question.take_result());
}

}  // namespace tenter::app
