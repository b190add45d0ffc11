#include "assembly/session_choices.hpp"

#include <tenter/io/environment.hpp>

#include "assembly/assembly.hpp"
#include "assembly/model_setup.hpp"
#include "session/session.hpp"
#include "text/json_text.hpp"
#include "text/utf8.hpp"

namespace tenter {
namespace {

/// Among the values that hooks keep.
constexpr std::string_view model_key = "tenter.model";

/// The session may be taken up from another folder.
std::string lasting_name(const std::string& name) {
  if (provider_in(name) != "script") return name;
  return "script:" + std::filesystem::absolute(name.substr(name.find(':') + 1)).native();
}

}  // namespace

void remember_model(AgentState& state, const Agent& agent) {
  const std::string name = lasting_name(agent.model_name());
  const std::string& url = Assembly::of(agent).options().model_options.base_url;
  const bool is_usual = agent.model_name() == policy_of(agent).settings().model && url.empty();
  // Such a URL may hold a key. The name alone would send the session to another server.
  const bool can_be_kept = url.find_first_of("@?") == std::string::npos && is_utf8(name + url);
  json::value model;
  if (!is_usual && can_be_kept) model = json::object{{"name", name}, {"url", url}};
  Session::of(state).resources()->set_value(model_key, std::move(model));
}

void recall_model(AgentState& state, AgentOptions& options) {
  const json::value* model = Session::of(state).state().values.if_contains(model_key);
  if (!model || !model->is_object() || !std::get<std::string>(options.model).empty() ||
      !environment_variable("TENTER_MODEL").empty())
    return;
  options.model = std::string{string_in(model->get_object(), "name")};
  std::string& url = options.model_options.base_url;
  if (url.empty()) url = string_in(model->get_object(), "url");
}

const std::vector<std::string>& granted_rules_of(AgentState& state) {
  return Session::of(state).state().granted_rules;
}

}  // namespace tenter
