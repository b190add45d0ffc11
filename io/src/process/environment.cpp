#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>

#include <fmt/format.h>

#include <tenter/io/environment.hpp>
#include <tenter/io/strings.hpp>

#include "process/database_password.hpp"

namespace tenter {
namespace {

constexpr std::string_view allowed_names =
    // The basics.
    " PATH HOME USER LOGNAME SHELL TMPDIR TZ LANG LANGUAGE XDG_CACHE_HOME XDG_CONFIG_HOME"
    " XDG_DATA_HOME"
    // Who commits.
    " EMAIL GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL"
    " GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM"
    // Which certificates are trusted.
    " SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS PIP_CERT"
    " REQUESTS_CA_BUNDLE CARGO_HTTP_CAINFO"
    // Where toolchains live, which one is chosen, and how it builds.
    " CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS LD_LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH"
    " CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTFLAGS GOPATH GOROOT GOFLAGS GOTOOLCHAIN GOOS"
    " GOARCH CGO_ENABLED JAVA_HOME ANDROID_HOME NVM_DIR VOLTA_HOME PNPM_HOME NODE_PATH"
    " NODENV_VERSION PYENV_ROOT PYENV_VERSION PYTHONPATH UV_PYTHON VIRTUAL_ENV CONDA_PREFIX"
    " RBENV_ROOT RBENV_VERSION GEM_HOME GEM_PATH ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR DOTNET_ROOT"
    // Where packages come from.
    " npm_config_registry NPM_CONFIG_REGISTRY npm_config_userconfig NPM_CONFIG_USERCONFIG"
    " YARN_REGISTRY YARN_NPM_REGISTRY_SERVER COREPACK_NPM_REGISTRY PIP_INDEX_URL"
    " PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST PIP_FIND_LINKS PIP_CONFIG_FILE UV_INDEX UV_INDEX_URL"
    " UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL GOPROXY GOSUMDB GONOSUMDB GONOPROXY GOPRIVATE GOINSECURE"
    " CARGO_REGISTRY_DEFAULT ";

// Nobody is at the other end, so programs must not page, colour or prompt.
constexpr std::array unattended{"TERM=dumb",     "NO_COLOR=1",      "PAGER=cat",
                                "GIT_PAGER=cat", "GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0"};

std::string_view name_of(std::string_view entry) {
  return take_field(entry, "=");
}

std::atomic_flag& owns_database_password() {
  static std::atomic_flag owns;
  return owns;
}

/// Either opens the sessions of every tenant.
bool is_own_secret(std::string_view name) {
  return name == "TENTER_TOKEN" || (name == "PGPASSWORD" && owns_database_password().test());
}

}  // namespace

void withhold_database_password() {
  owns_database_password().test_and_set();
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::string home_folder() {
  std::string home = environment_variable("HOME");
  if (!home.starts_with('/')) {
    static const std::string registered = [] {
      const passwd* user = ::getpwuid(::getuid());
      return user ? user->pw_dir : "/nonexistent";
    }();
    home = registered;
  }
  while (home.size() > 1 && home.ends_with('/')) home.pop_back();
  return home;
}

std::string without_url_credentials(std::string text) {
  for (auto at = text.find("://"); at != std::string::npos; at = text.find("://", at)) {
    const std::size_t start = (at += 3);
    const std::string_view authority =
        std::string_view{text}.substr(start, text.find_first_of("/ \t\r\n\"'", start) - start);
    // SSH's user is no secret, and is needed.
    if (!authority.starts_with("git@")) text.erase(start, authority.rfind('@') + 1);
  }
  return text;
}

bool is_allow_listed(std::string_view name) {
  return name.starts_with("LC_") ||
         (name.starts_with("CARGO_REGISTRIES_") && name.ends_with("_INDEX")) ||
         allowed_names.find(fmt::format(" {} ", name)) != std::string_view::npos;
}

std::vector<std::string> allow_listed_environment(std::span<const std::string> extra) {
  const auto is_extra = [&](std::string_view name) { return std::ranges::count(extra, name) > 0; };

  std::vector<std::string> entries;
  for (char* const* entry = environ; *entry; ++entry) {
    const std::string_view name = name_of(*entry);
    if (is_extra(name)) {
      entries.emplace_back(*entry);
    } else if (is_allow_listed(name)) {
      entries.push_back(without_url_credentials(*entry));
    }
  }
  for (const char* entry : unattended) {
    if (!is_extra(name_of(entry))) entries.emplace_back(entry);
  }
  return entries;
}

std::vector<std::string> inherited_environment(std::vector<std::string> entries) {
  const std::size_t given = entries.size();
  for (char* const* entry = environ; *entry; ++entry) {
    const std::string_view name = name_of(*entry);
    if (is_own_secret(name)) continue;
    if (std::ranges::count(std::span{entries}.first(given), name, name_of) > 0) continue;
    if (!name.starts_with("OTEL_EXPORTER_OTLP_")) {
      entries.emplace_back(*entry);
    } else if (!name.ends_with("_HEADERS")) {  // Those hold the collector's key.
      entries.push_back(without_url_credentials(*entry));
    }
  }
  return entries;
}

std::optional<std::filesystem::path> find_program(std::string_view name) {
  const std::string search_path = environment_variable("PATH");
  for (std::string_view rest = search_path; !rest.empty();) {
    auto candidate = std::filesystem::path{take_field(rest, ":")} / name;
    // A relative entry would let a repository supply the program.
    if (!candidate.is_absolute() || ::access(candidate.c_str(), X_OK) != 0) continue;
    if (is_regular_file(candidate)) return candidate;
  }
  return std::nullopt;
}

}  // namespace tenter
