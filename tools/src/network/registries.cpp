#include "network/registries.hpp"

#include <set>

#include <re2/re2.h>

#include <tenter/io/environment.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/paths.hpp>

#include "http/url.hpp"
#include "paths/user_config.hpp"
#include "posix/regular_file.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using shell::Ecosystem;

struct Source {
  Ecosystem ecosystem;
  /// With spaces between them.
  std::string_view usual_hosts;
  /// As for `shell::one_of`.
  std::string_view variables;
};

constexpr auto sources = std::to_array<Source>({
    {Ecosystem::npm, "registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com jsr.io npm.jsr.io",
     "npm_config_registry|NPM_CONFIG_REGISTRY|YARN_*REGISTRY*|COREPACK_NPM_REGISTRY"},
    {Ecosystem::python, "pypi.org files.pythonhosted.org",
     "PIP_*INDEX_URL|PIP_FIND_LINKS|UV_*INDEX*"},
    {Ecosystem::cargo, "index.crates.io static.crates.io", "CARGO_REGISTRIES_*_INDEX"},
    {Ecosystem::go, "proxy.golang.org sum.golang.org", "GOPROXY|GOSUMDB"},
    {Ecosystem::maven,
     "repo.maven.apache.org repo1.maven.org plugins.gradle.org plugins-artifacts.gradle.org "
     "services.gradle.org"},
    {Ecosystem::ruby, "rubygems.org index.rubygems.org"},
    {Ecosystem::php, "repo.packagist.org"},
    {Ecosystem::dotnet, "api.nuget.org"},
    {Ecosystem::elixir, "repo.hex.pm builds.hex.pm"},
});

void add_urls_in(std::string_view text, std::vector<Registry>& registries) {
  static const RE2 origin{
      R"((?i)(https?://)(?:[^/\s"']*@)?([\w.-]+(?::\d+)?|\[[\da-f:]+\](?::\d+)?))"};
  re2::StringPiece rest{text.data(), text.size()};
  for (std::string scheme, authority; RE2::FindAndConsume(&rest, origin, &scheme, &authority);) {
    try {
      const Url url = Url::parse(scheme + authority, "a registry");
      if (const auto host = normal_host(url.host))
        registries.push_back({HostPattern{Destination{*host, url.port}}, true});
    } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): its tool will say so
    }
  }
}

void add_configured(const fs::path& file, std::vector<Registry>& registries) {
  // A list can go on over several lines, which then hold only URLs.
  static const RE2 names_registry{
      R"((?i)^[^#;]*(registry|index|find-links|goproxy|gosumdb|\burl)[^/]*https?://|^\s+["']?https?://)"};
  const std::string text = read_regular_file(file, max_config_bytes);
  for (const std::string_view line : lines_of(without_bom(text))) {
    if (RE2::PartialMatch({line.data(), line.size()}, names_registry))
      add_urls_in(line.substr(0, line.find(" #")), registries);
  }
}

}  // namespace

bool installs_packages(const shell::Analysis& analysis) {
  return std::ranges::any_of(analysis.commands, [](const shell::Command& command) {
    return shell::installs_from(command).has_value();
  });
}

std::vector<Registry> registries_for(const shell::Analysis& analysis, const fs::path& workspace) {
  std::set<std::optional<Ecosystem>> used;
  for (const shell::Command& command : analysis.commands)
    used.insert(shell::installs_from(command));
  std::vector<Registry> registries;
  for (const Source& source : sources) {
    if (!used.contains(source.ecosystem)) continue;
    for (const std::string& entry : allow_listed_environment()) {
      if (shell::one_of(entry.substr(0, entry.find('=')), source.variables))
        add_urls_in(entry, registries);
    }
    for (const fs::path& file : config_files_of(source.ecosystem)) {
      std::error_code missing;
      const fs::path real = canonical(file, missing);
      if (!missing && !shell::is_within(real.native(), workspace.native()))
        add_configured(real, registries);
    }
    for (std::string_view hosts = source.usual_hosts; !hosts.empty();) {
      const std::string host{take_field(hosts, " ")};
      registries.push_back({HostPattern{Destination{host, 443}}});
      registries.push_back({HostPattern{Destination{host, 80}}});
    }
  }
  return registries;
}

}  // namespace tenter
