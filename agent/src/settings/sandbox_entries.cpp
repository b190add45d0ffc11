#include <re2/re2.h>

#include "rules/host_pattern.hpp"
#include "sandbox/limit_watch.hpp"
#include "settings/folders.hpp"
#include "settings/guard_entries.hpp"

namespace tenter {
namespace {

using boost::algorithm::iequals;
using Strings = std::vector<std::string>;

std::vector<std::filesystem::path> read_paths(const Field& list,
                                              const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> paths;
  for (const Field& item : list.items()) {
    const std::string text = item.text();
    if (text.empty() || text.find_first_of(std::string{"*$"} + '\0') != std::string::npos ||
        with_home(text).starts_with('~'))
      item.reject("give one folder or file, absolute or from ~/ or the workspace, with no * or $");
    paths.push_back(folder / with_home(text));
  }
  return paths;
}

Strings read_variable_names(const Field& list) {
  static const RE2 name{R"([A-Za-z_]\w*)"};
  for (const Field& item : list.items()) {
    if (!RE2::FullMatch(item.text(), name))
      item.reject("give a variable's name alone, with no value or wildcard");
  }
  return list.texts();
}

SandboxMode read_mode(const Field& field) {
  const std::string name = field.value().is_string() ? field.text() : "";
  if (iequals(name, "on")) return SandboxMode::on;
  if (iequals(name, "off")) return SandboxMode::off;
  if (!iequals(name, "auto")) field.reject(R"(use "auto", "on" or "off")");
  return SandboxMode::automatic;
}

void merge_network(const Field& field, const Admits& admits, SandboxOptions& sandbox) {
  if (field.value().is_bool()) {
    if (!field.flag() || admits(field)) sandbox.network = field.flag();
    return;
  }
  if (!field.value().is_object())
    field.reject(R"(this must be true, false or {"allow": [HOST, …], "deny": [HOST, …]})");
  field.allow_only({"allow", "deny"});
  const std::size_t allowed = sandbox.allowed_hosts.size();
  merge_hosts(field.find("allow"), field.find("deny"), admits, sandbox);
  // Lists take the place of an earlier file's switch, as far as they may.
  if (sandbox.network == true || sandbox.allowed_hosts.size() > allowed) sandbox.network.reset();
}

void merge_limits(const Field& field, const Admits& admits, SandboxOptions& sandbox) {
  field.allow_only({"memoryMiB", "processes", "writtenMiB"});
  CommandLimits& limits = sandbox.limits;
  for (const auto& [key, limit] : {std::pair{"memoryMiB", &limits.memory_mib},
                                   {"processes", &limits.processes},
                                   {"writtenMiB", &limits.written_mib}}) {
    const auto given = field.find(key);
    if (!given) continue;
    const auto count = static_cast<std::uint64_t>(given->count());
    const std::uint64_t present = *limit > 0 ? *limit : usual_memory_mib(sandbox.strict);
    if (count <= present || admits(*given)) *limit = count;
  }
}

}  // namespace

void merge_hosts(const std::optional<Field>& allowed, const std::optional<Field>& denied,
                 const Admits& admits, SandboxOptions& sandbox) {
  const auto add = [](const Field& list, Strings& hosts) {
    for (const Field& item : list.items())
      hosts.push_back(item.checked([&] { return HostPattern{item.text()}; }).text());
  };
  if (denied) add(*denied, sandbox.denied_hosts);
  if (!allowed) return;
  Strings hosts;
  add(*allowed, hosts);
  if (!hosts.empty() && admits(*allowed))
    std::ranges::move(hosts, std::back_inserter(sandbox.allowed_hosts));
}

void merge_sandbox(const Field& field, const std::filesystem::path& folder, const Admits& admits,
                   Settings& settings) {
  if (!field.value().is_object())
    field.reject(R"(this must be an object, such as {"mode": "off"})");
  field.allow_only({"mode", "strict", "network", "readable", "writable", "env", "limits"});
  SandboxOptions& sandbox = settings.sandbox;
  if (const auto mode = field.find("mode");
      mode && (read_mode(*mode) == SandboxMode::on || admits(*mode)))
    sandbox.mode = read_mode(*mode);
  if (const auto strict = field.find("strict"); strict && (strict->flag() || admits(*strict)))
    sandbox.strict = strict->flag();
  if (const auto network = field.find("network")) merge_network(*network, admits, sandbox);
  if (const auto limits = field.find("limits")) merge_limits(*limits, admits, sandbox);
  for (const auto& [key, list] :
       {std::pair{"readable", &sandbox.readable}, {"writable", &sandbox.writable}}) {
    if (const auto paths = field.find(key);
        paths && !read_paths(*paths, folder).empty() && admits(*paths))
      std::ranges::move(read_paths(*paths, folder), std::back_inserter(*list));
  }
  if (const auto names = field.find("env");
      names && !read_variable_names(*names).empty() && admits(*names))
    std::ranges::move(names->texts(), std::back_inserter(settings.passed_variables));
}

}  // namespace tenter
