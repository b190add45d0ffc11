#include "assembly/tenant_servers.hpp"

#include <algorithm>

#include "assembly/no_links.hpp"
#include "policy/server_setup.hpp"

namespace tenter {
namespace {

constexpr Duration max_idle_time = std::chrono::minutes{15};

TenantServers::Servers servers_for(const Policy& policy, const std::filesystem::path& folder,
                                   const std::filesystem::path& launcher) {
  const bool is_confined = policy.settings().sandbox.mode != SandboxMode::off;
  TenantServers::Servers servers;
  for (const ConfiguredServer& configured : policy.settings().servers) {
    if (!configured.problem.empty()) continue;
    McpServerSpec spec = placed_in(configured.spec, folder);
    std::ranges::replace(spec.args, ".", folder.native());
    // It never starts in the tenant's folder, from which `python -m` and `npx` would load code.
    McpOptions options = options_for(spec, policy.settings(), is_confined ? folder : "/");
    options.sandbox = policy.sandbox();
    options.tenant = folder;
    servers.emplace_back(
        is_confined ? launched_without_links(std::move(spec), launcher) : std::move(spec),
        std::move(options));
  }
  return servers;
}

}  // namespace

std::shared_ptr<const TenantServers::Servers> TenantServers::lease(
    const Policy& policy, const std::filesystem::path& folder) {
  if (policy.servers().empty()) return nullptr;
  auto found = tenants_.find(folder);
  if (found == tenants_.end())
    found =
        tenants_
            .emplace(folder,
                     Entry{std::make_shared<const Servers>(servers_for(policy, folder, launcher_))})
            .first;
  found->second.last_used = std::chrono::steady_clock::now();
  return found->second.servers;
}

void TenantServers::retire_all() {
  for (auto& [folder, entry] : std::exchange(tenants_, {}))
    retired_.push_back(std::move(entry.servers));
}

Task<> TenantServers::sweep() {
  const auto now = std::chrono::steady_clock::now();
  for (auto at = tenants_.begin(); at != tenants_.end();) {
    Entry& entry = at->second;
    if (entry.servers.use_count() > 1) entry.last_used = now;
    const bool is_idle = now - entry.last_used > max_idle_time;
    if (is_idle) retired_.push_back(std::move(entry.servers));
    at = is_idle ? tenants_.erase(at) : std::next(at);
  }
  Servers unused;
  std::erase_if(retired_, [&](const auto& servers) {
    if (servers.use_count() > 1) return false;
    unused.insert(unused.end(), servers->begin(), servers->end());
    return true;
  });
  return close_servers(std::move(unused));
}

Task<> TenantServers::close() {
  retire_all();
  return sweep();
}

}  // namespace tenter
