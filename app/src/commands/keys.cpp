#include "server/services/keys.hpp"

#include <algorithm>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "commands/hosting.hpp"
#include "program/exit_code.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

std::set<Role> roles_in(const std::vector<std::string>& flags) {
  std::set<Role> roles;
  for (const std::string& flag : flags) {
    std::vector<std::string> names;
    boost::split(names, flag, boost::is_any_of(","));
    for (const std::string& name : names) roles.insert(role_named(boost::trim_copy(name)));
  }
  return roles.empty() ? std::set{Role::use} : roles;
}

auto is_named(const std::string& tenant, const std::string& name) {
  return [=](const Key& key) { return key.tenant == tenant && key.name == name; };
}

}  // namespace

int keys_create_command(const CreateKeyRequest& request) {
  const std::string secret = new_secret();
  const Key key{request.name.empty() ? "key-" + random_hex(3) : to_utf8(request.name),
                tenant_named(request.tenant), roles_in(request.roles), digest_of_text(secret)};
  change_keys(request.file, [&](std::vector<Key>& keys) {
    if (std::ranges::any_of(keys, is_named(key.tenant, key.name))) {
      throw UsageError{
          fmt::format("{} has a key named {} already. Revoke it, or choose another name.",
                      key.tenant, key.name)};
    }
    keys.push_back(key);
  });
  Screen::err().write(fmt::format("Created {} for {}. Only its hash is kept, so copy it now:\n",
                                  printable_line(key.name), key.tenant));
  Screen::out().write(secret + '\n');
  return exit_success;
}

int keys_list_command(const ListKeysRequest& request) {
  for (const Key& key : read_keys(request.file)) Screen::out().write_json(to_json(key));
  return exit_success;
}

int keys_revoke_command(const RevokeKeyRequest& request) {
  change_keys(request.file, [&](std::vector<Key>& keys) {
    if (std::erase_if(keys, is_named(tenant_named(request.tenant), request.name)) > 0) return;
    throw UsageError{
        fmt::format("{} has no key named {}. See tenter keys list.", request.tenant, request.name)};
  });
  return exit_success;
}

}  // namespace tenter::app
