#include "acp/editor_agent.hpp"

#include <boost/json/parse.hpp>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "acp/parameters.hpp"
#include "acp/questions.hpp"
#include "settings/folders.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;
using detail::RpcCall;
using detail::RpcError;

constexpr int resource_not_found = -32002;
constexpr std::size_t max_sessions = 1024;
constexpr Duration closing_patience = std::chrono::seconds{5};

/// Whichever version the editor asks for, this is the one that there is.
json::object introduction() {
  const json::object offered;
  return {
      {"protocolVersion", 1},
      {"agentInfo", detail::own_identity()},
      {"authMethods", json::array{}},
      {"agentCapabilities",
       {{"loadSession", true},
        {"promptCapabilities", json::object{{"embeddedContext", true}, {"image", true}}},
        {"mcpCapabilities", json::object{{"http", true}}},
        {"sessionCapabilities", {{"list", offered}, {"resume", offered}, {"close", offered}}}}}};
}

}  // namespace

EditorAgent::EditorAgent(const asio::any_io_executor& executor, AgentOptions options,
                         std::function<void(std::string)> send)
    : options_{std::move(options)},
      editor_{executor,
              {.send = std::move(send),
               .on_request = [this](const RpcCall& call) { return on_request(call); },
               .on_notification = [this](const RpcCall& call) { on_notification(call); }}} {
  options_.approver = [this](const ApprovalRequest& request) {
    EditorSession& session = *sessions_.at(request.call.root_session_id());
    return request.is_question ? session.ask_question(request, shows_forms_) : session.ask(request);
  };
  options_.asks_user = true;
}

void EditorAgent::receive(std::string_view line) {
  line = without_bom(line);
  if (line.find_first_not_of(" \t\r\n") == std::string_view::npos || editor_.receive(line)) return;
  boost::system::error_code broken;
  std::ignore = json::parse(line, broken);
  editor_.complain({broken ? RpcError::parse_error : RpcError::invalid_request,
                    "that is no JSON-RPC message; send one object a line"});
}

void EditorAgent::on_notification(const RpcCall& call) {
  const json::value* request = call.params.if_contains("requestId");
  if (call.method == "$/cancel_request" && request) editor_.cancel(*request);
  const json::value* id = call.params.if_contains("sessionId");
  if (call.method != "session/cancel" || !id || !id->is_string()) return;
  const auto found = sessions_.find(std::string_view{id->get_string()});
  if (found != sessions_.end()) found->second->cancel();
}

Task<json::object> EditorAgent::on_request(const RpcCall& call) {
  const json::value params(call.params);
  try {
    co_return co_await dispatch(call, Field{params, call.method});
  } catch (const std::invalid_argument& mistake) {
    throw RpcError{RpcError::invalid_params, mistake.what()};
  } catch (const JournalError& error) {
    if (error.kind != JournalError::Kind::not_found) throw;
    throw RpcError{resource_not_found, error.what()};
  }
}

Task<json::object> EditorAgent::dispatch(const RpcCall& call, const Field& params) {
  const std::string& method = call.method;
  if (method == "initialize") {
    shows_forms_ = shows_forms(call.params);
    co_return introduction();
  }
  if (method == "session/new") co_return co_await new_session(params);
  if (method == "session/list") co_return co_await list_sessions(params);
  if (method == "session/prompt") {
    const Session session = session_in(params);
    EditorPrompt prompt = prompt_in(params, session->workspace());
    const std::string_view reason = co_await session->prompt(std::move(prompt), call.id);
    co_return json::object{{"stopReason", reason}};
  }
  if (method == "session/load") {
    const Session session = co_await take_up(params);
    session->replay();
  } else if (method == "session/resume") {
    co_await take_up(params);
  } else if (method == "session/close") {
    co_await close_session(session_in(params));
  } else {
    throw RpcError{RpcError::method_not_found,
                   fmt::format("Tenter has no method {}", preview(method))};
  }
  co_return json::object{};
}

Task<std::shared_ptr<Project>> EditorAgent::project_in(fs::path folder) {
  if (sessions_.size() >= max_sessions)
    throw std::runtime_error{"1,024 sessions are open; close some"};
  const Workspace workspace = co_await off_loop([&] { return Workspace{folder}; });
  if (auto known = projects_[workspace.root()].lock()) co_return known;
  AgentOptions options = options_;
  options.workspace = workspace.root();
  auto made = co_await off_loop([&] { return std::make_shared<Project>(std::move(options)); });
  if (auto known = projects_[workspace.root()].lock()) co_return known;
  projects_[workspace.root()] = made;
  co_return made;
}

Task<json::object> EditorAgent::new_session(const Field& params) {
  std::vector<McpServerSpec> servers = servers_in(params);
  const auto project = co_await project_in(folder_in(params));
  const auto session =
      std::make_shared<EditorSession>(editor_, project, project->agent.new_session(""));
  session->use_servers(std::move(servers));
  sessions_.emplace(session->id(), session);
  co_return json::object{{"sessionId", session->id()}};
}

Task<EditorAgent::Session> EditorAgent::take_up(const Field& params) {
  const std::string id = params.at("sessionId").text();
  std::vector<McpServerSpec> servers = servers_in(params);
  const auto project = co_await project_in(folder_in(params));
  const auto open = sessions_.find(id);
  Session session = open != sessions_.end() ? open->second : nullptr;
  if (!session)
    session = std::make_shared<EditorSession>(editor_, project, co_await project->agent.resume(id));
  if (session->workspace() != project->agent.workspace().root()) {
    params.at("cwd").reject(
        fmt::format("the session belongs to {}; open that folder", session->workspace().string()));
  }
  session->use_servers(std::move(servers));
  sessions_.emplace(id, session);
  co_return session;
}

Task<json::object> EditorAgent::list_sessions(const Field& params) {
  SessionQuery query{.limit = 1000};
  if (params.find("cwd"))
    query.workspace =
        co_await off_loop([folder = folder_in(params)] { return workspace_named(folder); });
  json::array list;
  for (const SessionSummary& session : co_await options_.journal->sessions(query)) {
    if (session.workspace.empty()) continue;
    list.push_back({{"sessionId", session.session_id},
                    {"cwd", to_utf8(session.workspace)},
                    {"title", session.title},
                    {"updatedAt", to_json(session).at("updated")}});
  }
  co_return json::object{{"sessions", std::move(list)}};
}

Task<> EditorAgent::close_session(Session session) {
  // First, so that no new prompt finds it.
  if (sessions_.erase(session->id()) == 0) co_return;
  co_await session->end();
  const std::shared_ptr<Project> project = session->project;
  session = nullptr;
  // The journal lets the session go on its own thread. Once that has answered, another process can
  // load it.
  const SessionQuery any{.limit = 1};
  co_await options_.journal->sessions(any);
  if (project.use_count() > 1) co_return;
  projects_.erase(project->agent.workspace().root());
  co_await project->agent.close();
}

EditorAgent::Session EditorAgent::session_in(const Field& params) const {
  const std::string id = params.at("sessionId").text();
  const auto found = sessions_.find(id);
  if (found != sessions_.end()) return found->second;
  throw RpcError{resource_not_found,
                 fmt::format("the session {} is not open; load it first", preview(id))};
}

Task<> EditorAgent::close() {
  for (const auto& [id, session] : sessions_) session->cancel();
  editor_.close("the editor has gone");
  co_await editor_.drain(closing_patience);
  while (!sessions_.empty()) co_await close_session(sessions_.begin()->second);
}

}  // namespace tenter::app
