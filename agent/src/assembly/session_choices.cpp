#include "assembly/session_choices.hpp"

#include <fmt/format.h>

#include <tenter/io/environment.hpp>
#include <tenter/io/text.hpp>

#include "assembly/assembly.hpp"
#include "assembly/model_setup.hpp"
#include "input/usage_error.hpp"
#include "session/session.hpp"
#include "text/json_text.hpp"
#include "text/utf8.hpp"
#include "trust/fingerprint.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

/// Among the values that hooks keep.
constexpr std::string_view model_key = "tenter.model";
constexpr std::string_view server_key = "tenter.server";
constexpr std::string_view mode_key = "tenter.mode";

struct NamedFiles {
  std::string_view key;
  std::string_view flag;
  std::vector<fs::path> AgentOptions::* paths;
};

constexpr auto named_files = std::to_array<NamedFiles>(
    {{"tenter.settings", "--settings", &AgentOptions::settings_files},
     {"tenter.claude_settings", "--claude-settings", &AgentOptions::claude_settings_files}});

void keep(AgentState& state, std::string_view key, json::value value) {
  Session::of(state).resources()->set_value(key, std::move(value));
}

/// Empty if nothing is kept.
json::object kept(AgentState& state, std::string_view key) {
  const json::value* value = Session::of(state).state().values.if_contains(key);
  return value && value->is_object() ? value->get_object() : json::object{};
}

/// The session may be taken up from another folder.
std::string lasting_name(const std::string& name) {
  if (provider_in(name) != "script") return name;
  return "script:" + fs::absolute(name.substr(name.find(':') + 1)).native();
}

/// Empty for a script.
std::string server_of(const Agent& agent) {
  const ModelInfo info = agent.equipment().model->info();
  return info.host.empty() ? "" : fmt::format("{}:{}", info.host, info.port);
}

void remember_model(AgentState& state, const Agent& agent) {
  const std::string name = lasting_name(agent.model_name());
  const std::string& url = Assembly::of(agent).options().model_options.base_url;
  const bool is_usual = agent.model_name() == policy_of(agent).settings().model && url.empty();
  // Such a URL may hold a key.
  const bool hides_url = url.find_first_of("@?") != std::string::npos || !is_utf8(url);
  json::value model;
  if (!is_usual && is_utf8(name)) model = {{"name", name}, {"url", hides_url ? "" : url}};
  keep(state, model_key, std::move(model));
  if (const std::string server = server_of(agent); !server.empty())
    keep(state, server_key,
         {{"model", to_utf8(name)}, {"address", to_utf8(server)}, {"hides_url", hides_url}});
}

void recall_model(const json::object& model, AgentOptions& options) {
  std::string name = std::get<std::string>(options.model);
  if (name.empty()) name = environment_variable("TENTER_MODEL");
  if (model.empty() || (!name.empty() && name != string_in(model, "name"))) return;
  options.model = std::string{string_in(model, "name")};
  std::string& url = options.model_options.base_url;
  if (url.empty()) url = string_in(model, "url");
}

/// Only a flag moves a session. A variable or a setting may have been meant for other sessions.
bool chooses_server(const AgentOptions& options, const json::object& server) {
  const auto& name = std::get<std::string>(options.model);
  return !options.model_options.base_url.empty() ||
         (!name.empty() && name != string_in(server, "model"));
}

void require_same_server(const json::object& server, const Agent& agent) {
  const std::string now = server_of(agent);
  if (server.empty() || now.empty()) return;
  const std::string_view before = string_in(server, "address");
  if (const json::value* hides_url = server.if_contains("hides_url");
      hides_url && *hides_url == true) {
    throw UsageError{fmt::format(
        "the session's URL at {} was not stored, since it may hold a key. Give --base-url again.",
        before)};
  }
  if (now == before) return;
  throw UsageError{
      fmt::format("the session ran on {} at {}, and its history would now go to {}. Choose the "
                  "server with --base-url, or another model with --model.",
                  string_in(server, "model"), before, now)};
}

void remember_files(AgentState& state, const AgentOptions& options, const NamedFiles& files) {
  json::array list;
  for (const fs::path& path : options.*files.paths) {
    if (path == "/dev/null") continue;
    list.push_back(
        json::object{{"path", to_utf8(absolute(path).native())}, {"digest", digest_of_file(path)}});
  }
  keep(state, files.key, list.empty() ? json::value{} : json::object{{"files", list}});
}

/// Naming a file trusts it, so it comes back only as it was then.
void recall_files(AgentState& state, AgentOptions& options, const NamedFiles& files) {
  const json::object earlier = kept(state, files.key);
  if (earlier.empty() || !(options.*files.paths).empty()) return;
  for (const json::value& file : earlier.at("files").as_array()) {
    const fs::path path = string_in(file.as_object(), "path");
    if (std::error_code missing; !is_regular_file(path, missing) ||
                                 digest_of_file(path) != string_in(file.as_object(), "digest")) {
      throw UsageError{
          fmt::format("the session ran with {0} {1}, which has changed or is gone. Give {0} again, "
                      "or {0} /dev/null to go on without it.",
                      files.flag, path.string())};
    }
    (options.*files.paths).push_back(path);
  }
}

PermissionMode mode_of(const Agent& agent) {
  return Assembly::of(agent).setup()->guard().mode();
}

}  // namespace

void remember_choices(AgentState& state, const Agent& agent) {
  remember_model(state, agent);
  const AgentOptions& options = Assembly::of(agent).options();
  for (const NamedFiles& files : named_files) remember_files(state, options, files);
  // Named files come back with their mode, and a project that was trusted for one run does not.
  if (options.permission_mode || options.trust_workspace)
    keep(state, mode_key, json::object{{"name", to_string(mode_of(agent))}});
}

Agent agent_to_resume(AgentState& state, AgentOptions options) {
  const json::object server = kept(state, server_key);
  const bool may_move = chooses_server(options, server);
  const bool has_mode = options.permission_mode.has_value();
  recall_model(kept(state, model_key), options);
  for (const NamedFiles& files : named_files) recall_files(state, options, files);

  Agent agent = Agent::from_settings(std::move(options));
  if (!may_move) require_same_server(server, agent);
  const auto mode = parse_permission_mode(string_in(kept(state, mode_key), "name"));
  if (!has_mode && mode && !is_within(mode_of(agent), *mode)) agent.switch_mode(*mode);
  return agent;
}

const std::vector<std::string>& granted_rules_of(AgentState& state) {
  return Session::of(state).state().granted_rules;
}

}  // namespace tenter
