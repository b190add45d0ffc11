#include "server/anthropic/session_creation.hpp"

#include "assembly/small_pools.hpp"
#include "log/log.hpp"
#include "server/anthropic/agent_definition.hpp"
#include "server/anthropic/collection.hpp"
#include "server/anthropic/environment.hpp"
#include "server/anthropic/inputs.hpp"
#include "server/anthropic/mounts.hpp"
#include "server/files/removal.hpp"
#include "server/services/tenant_folders.hpp"
#include "text/json_text.hpp"

namespace tenter::app::anthropic {
namespace {

/// All that a request asks for, checked.
struct Plan {
  /// The body of the session's document.
  json::object session;
  SessionAgent agent;
  Metadata metadata;
  std::vector<Input> inputs;
};

/// The agent as it is now, or in the version that is named, with any overrides.
Task<json::object> snapshot_of(const Call& call, Field given) {
  const bool is_id = !given.value().is_object();
  std::int64_t version = 0;
  bool has_overrides = false;
  if (!is_id) {
    has_overrides = type_of(given, {"agent", "agent_with_overrides"},
                            "use agent or agent_with_overrides") != "agent";
    given.allow_only(
        {"type", "id", "version", "model", "system", "tools", "mcp_servers", "skills"});
    if (!has_overrides) given.allow_only({"type", "id", "version"});
    if (const auto named = given.find("version")) version = named->count();
  }
  const std::string id = (is_id ? given : given.at("id")).text();
  const Collection agents{call, "agent"};
  Document agent = co_await agents.get(id);
  require_unarchived(agent.body);
  if (version > 0) agent = co_await agents.get(id, version);
  if (has_overrides) patch_definition(agent.body, given, call.services.agent);
  for (const auto* key : {"archived_at", "created_at", "updated_at", "metadata"})
    agent.body.erase(key);
  co_return std::move(agent.body);
}

double dollars_in(const Field& budget) {
  type_of(budget, {"limit"}, "use limit");
  budget.allow_only({"type", "max_list_cost"});
  const Field cost = budget.at("max_list_cost");
  cost.allow_only({"amount", "currency"});
  if (cost.at("currency").text() != "USD") cost.at("currency").reject("this must be USD");
  const auto cents = number_in<std::uint32_t>(cost.at("amount").text(), cost.at("amount").key());
  if (cents == 0) cost.at("amount").reject("this must be at least one cent");
  return cents / 100.0;
}

void read_options(Plan& plan, const Field& body) {
  refuse_if_given(body, "vault_ids", "keep credentials in your own program, behind custom tools");
  if (const auto async = body.find("async_tools")) {
    type_of(*async, {"disabled"}, "leave it out, as the agent waits for its calls");
    async->allow_only({"type"});
  }
  patch_text(plan.session, body, "title", max_title_characters);
  patch_metadata(plan.session, body);
  for (const auto& [key, value] : plan.session.at("metadata").as_object())
    plan.metadata[key] = value.as_string();
  plan.session["budget"] = nullptr;
  if (const auto budget = body.find("budget")) {
    plan.agent.max_cost_usd = dollars_in(*budget);
    plan.session["budget"] = budget->value();
  }
}

Task<Plan> plan_of(const Call& call) {
  const Field body = body_of(call, {"agent", "environment_id", "title", "metadata", "resources",
                                    "budget", "initial_events", "vault_ids", "async_tools"});
  const json::object agent = co_await snapshot_of(call, body.at("agent"));
  const Collection environments{call, "environment"};
  const Document environment = co_await environments.get(body.at("environment_id").text());
  require_unarchived(environment.body);

  Plan plan{.session = {{"agent", agent}, {"environment_id", environment.id}},
            .agent = session_agent_of(agent, call.services.agent),
            .metadata = {{"tenter.agent_id", std::string{string_in(agent, "id")}},
                         {"tenter.environment_id", environment.id}}};
  restrict_to(environment.body, plan.agent.restrictions);
  read_options(plan, body);
  if (const auto events = body.find("initial_events")) {
    for (const Field& event : events->items()) type_of(event, {"user.message"}, "use user.message");
    plan.inputs = co_await inputs_of(call, *events);
  }
  json::array resources;
  if (const auto given = body.find("resources")) {
    for (const Field& resource : given->items()) {
      json::object checked = co_await resource_of(call, resource);
      add_resource(resources, std::move(checked));
    }
  }
  plan.session["resources"] = std::move(resources);
  co_return plan;
}

/// Until it has its document, this API does not show the session.
Task<Document> mount_and_store(const Call& call, const HostedSession& hosted,
                               json::object session) {
  for (json::value& resource : session.at("resources").as_array())
    co_await mount(call, hosted.workspace, resource.as_object());
  const Collection sessions{call, "session"};
  co_return co_await sessions.create(hosted.key.id, std::move(session), hosted.key.id);
}

/// Takes back what a failed request has made. A session that has started to run stays.
Task<> take_back(const Call& call, std::optional<HostedSession> hosted, std::string folder) {
  try {
    if (hosted) co_await remove_session(call, *hosted);
    co_await in_workspace_pool([&] { ::rmdir(folder.c_str()); });
  } catch (const std::exception& error) {
    log_warning("a session that could not be set up stays: {}", error.what());
  }
}

}  // namespace

Task<Document> create_session(const Call& call) {
  Plan plan = co_await plan_of(call);
  require_connected(call);
  co_await require_mounted(call.services.volume);
  const std::string name = new_id(call, "session");
  const std::string key = idempotency_key_of(call);
  const Workspace workspace = co_await in_workspace_pool(
      [&] { return tenants_workspace(call.services.workspace_root, call.key->tenant, name); });
  if (!plan.agent.restrictions.tools->empty()) {
    plan.agent.system +=
        "\n\n" + note_on_paths(workspace.root(), plan.session.at("resources").as_array());
  }

  const Collection sessions{call, "session"};
  std::optional<HostedSession> hosted;
  std::exception_ptr failure;
  try {
    hosted = co_await call.services.host.create(call.key->tenant, workspace, plan.metadata,
                                                plan.agent, key);
    std::optional<Document> session;
    if (!key.empty()) session = co_await sessions.documents().find(hosted->key.id);
    if (!session) session = co_await mount_and_store(call, *hosted, std::move(plan.session));
    const Call to_session{call.services, call.request, call.key, session->id};
    const std::string inputs_key = key.empty() ? key : key + "#initial";
    co_await deliver(to_session, session->body, std::move(plan.inputs), inputs_key);
    co_return std::move(*session);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  // With a key, an earlier request may have given the session out, and a repeat completes it.
  if (key.empty()) co_await take_back(call, hosted, workspace.root());
  std::rethrow_exception(failure);
}

Task<> remove_session(const Call& call, HostedSession session) {
  co_await call.services.host.remove(session.key);
  co_await remove_remains(call.services.agent, call.services.workspace_root, std::move(session),
                          WorkspaceFate::remove_if_unused);
}

}  // namespace tenter::app::anthropic
