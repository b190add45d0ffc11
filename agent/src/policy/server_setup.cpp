#include "policy/server_setup.hpp"

#include <cstdlib>

#include <boost/algorithm/string/replace.hpp>
#include <re2/re2.h>

namespace tenter {
namespace {

using Strings = std::vector<std::string>;

void add_if_key(const std::string& name, const std::string& value, Strings& secrets) {
  static const RE2 names_a_key{"(?i)key|token|secret|passw|auth|credential|(^|_)pat$"};
  static const RE2 names_its_setting{"(?i)[_-](mode|type|method)$"};
  if (!value.starts_with('/') && RE2::PartialMatch(name, names_a_key) &&
      !RE2::PartialMatch(name, names_its_setting))
    secrets.push_back(value);
}

/// As in `postgres://me:SECRET@host`, `https://host/?key=SECRET` and `--token=SECRET`.
void add_embedded(const std::string& text, Strings& secrets) {
  static const RE2 password{R"(://[^/:@\s]*:([^/@\s]+)@)"};
  static const RE2 parameter{R"((?:[?&]|^--)([\w-]+)=([^&#\s]+))"};
  if (std::string found; RE2::PartialMatch(text, password, &found)) secrets.push_back(found);
  re2::StringPiece rest{text};
  for (std::string name, value; RE2::FindAndConsume(&rest, parameter, &name, &value);)
    add_if_key(name, value, secrets);
}

}  // namespace

Strings secrets_in(const McpServerSpec& spec) {
  Strings secrets;
  add_embedded(spec.url, secrets);
  if (!spec.oauth.client_secret.empty()) secrets.push_back(spec.oauth.client_secret);
  // A server inherits these, which may lack a scheme.
  for (const char* name :
       {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"}) {
    if (const char* proxy = std::getenv(name)) add_embedded(std::string{"://"} + proxy, secrets);
  }
  for (const std::string& word : spec.args) add_embedded(word, secrets);
  for (const auto& [name, value] : spec.env) {
    add_if_key(name, value, secrets);
    add_embedded(value, secrets);
  }
  for (const auto& [name, value] : spec.headers)
    add_if_key(name, value.substr(value.rfind(' ') + 1), secrets);  // past "Bearer "
  return secrets;
}

Strings secrets_in(const Settings& settings) {
  Strings secrets;
  Strings names = settings.passed_variables;
  for (const ConfiguredHook& hook : settings.hooks)
    names.insert(names.end(), hook.variables.begin(), hook.variables.end());
  for (const ConfiguredServer& server : settings.servers) {
    names.insert(names.end(), server.variables.begin(), server.variables.end());
    std::ranges::move(secrets_in(server.spec), std::back_inserter(secrets));
  }
  for (const std::string& name : names) {
    if (const char* value = std::getenv(name.c_str())) add_if_key(name, value, secrets);
  }
  return secrets;
}

McpOptions options_for(const McpServerSpec& spec, const Settings& settings,
                       std::filesystem::path folder) {
  McpOptions options{.directory = std::move(folder), .state_folder = settings.state_folder};
  if (!settings.redact_secrets) return options;
  options.secrets = secrets_in(settings);
  std::ranges::move(secrets_in(spec), std::back_inserter(options.secrets));
  return options;
}

McpServerSpec placed_in(McpServerSpec spec, const std::filesystem::path& folder) {
  const auto fill_in = [&](std::string& text) {
    boost::replace_all(text, workspace_placeholder, folder.native());
  };
  fill_in(spec.command);
  std::ranges::for_each(spec.args, fill_in);
  for (auto* table : {&spec.env, &spec.headers}) {
    for (auto& [name, value] : *table) fill_in(value);
  }
  return spec;
}

}  // namespace tenter
