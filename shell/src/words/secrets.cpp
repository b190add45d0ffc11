#include <algorithm>

#include <boost/algorithm/string/case_conv.hpp>

#include <tenter/io/environment.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/shell/secrets.hpp>

namespace tenter {
namespace {

using namespace shell;

constexpr std::string_view samples =
    "*example*|*sample*|*template*|*.dist|*.defaults|*.schema|*.tpl|*.tmpl";
constexpr std::string_view secret_names =
    ".env|.env.*|.env-*|.env_*|*.env|.dev.vars|.netrc|.pgpass|.pypirc|.git-credentials|.htpasswd|"
    "credentials.json|client_secret*.json|*service-account*.json|*service_account*.json|"
    "*serviceaccountkey*.json|*-key.json|secrets.json|secrets.yml|secrets.yaml|secrets.toml|"
    "secret*.tfvars|*.tfstate|*.tfstate.backup|kubeconfig|*.kubeconfig|*.tenter-login|"
    "*.tenter-key";
constexpr std::string_view key_names =
    "id_rsa*|id_dsa*|id_ecdsa*|id_ed25519*|*.key|*.pem|*.p8|*.p12|*.pfx|*.ppk|*.jks|*.keystore";
constexpr std::string_view public_names =
    "*.pub|*cert*|*chain*|*public*|*pubkey*|ca.pem|ca-*|*-ca.pem|*bundle*";
constexpr std::string_view system_secrets =
    "/etc/shadow*|/etc/gshadow*|/etc/ssl/private*|/etc/ssh/*_key|/proc/*/environ|/run/secrets*|"
    "/var/run/secrets*";

/// The rest of a path under anyone's home folder; empty for any other.
std::string_view under_home(std::string_view path) {
  const std::string home = home_folder();
  if (is_within(path, home)) return path.substr(std::min(home.size() + 1, path.size()));
  if (!one_of(path, "/root/*|/home/*/*|/Users/*/*")) return {};
  return path.substr(path.find('/', path.starts_with("/root/") ? 1 : path.find('/', 1) + 1) + 1);
}

bool is_in_credential_store(std::string_view path) {
  const std::string_view rest = under_home(path);
  if (one_of(rest, "*.pub|.ssh/known_hosts*|.ssh/config|.ssh/authorized_keys|.aws/config"))
    return false;
  return one_of(rest, ".*_history") ||
         std::ranges::any_of(credential_stores,
                             [&](std::string_view store) { return is_within(rest, store); });
}

}  // namespace

bool holds_secrets(std::string_view path) {
  if (one_of(path, system_secrets) || is_in_credential_store(path)) return true;
  std::string name = boost::algorithm::to_lower_copy(std::string{base_name(path)});
  if (name.size() > 1 && name.back() == mark::star) name.pop_back();
  if (one_of(name, samples) || one_of(name, "*.md|*.js|*.ts|*.mjs|*.py|*.vault")) return false;
  if (one_of(name, secret_names)) return true;
  const bool is_public = one_of(name, public_names) && !one_of(name, "*.key|*priv*|*-key*|*_key*");
  return one_of(name, key_names) && !is_public && !name.ends_with(".pub") &&
         !one_of(path, "*/fixtures/*|*/testdata/*");
}

bool speaks_of_secrets(std::string_view pattern) {
  return one_of(boost::algorithm::to_lower_copy(std::string{pattern}),
                "*secret*|*token*|*key*|*pass*|*aws*|*database_url*");
}

bool is_secret_variable(std::string_view name) {
  return one_of(
      name,
      "*_KEY|*_APIKEY|*SECRET|*SECRET_KEY*|*TOKEN|*PASSWORD|*PASSWD|*_PASS|*_PAT|*CREDENTIALS");
}

}  // namespace tenter
