#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include <tenter/io/environment.hpp>
#include <tenter/io/strings.hpp>

namespace tenter {
namespace {

constexpr auto allowed_names = std::to_array<std::string_view>({"PATH",
                                                                "HOME",
                                                                "USER",
                                                                "LOGNAME",
                                                                "SHELL",
                                                                "TMPDIR",
                                                                "TZ",
                                                                "LANG",
                                                                "LANGUAGE",
                                                                "XDG_CACHE_HOME",
                                                                "XDG_CONFIG_HOME",
                                                                "XDG_DATA_HOME",
                                                                "SSL_CERT_FILE",
                                                                "SSL_CERT_DIR",
                                                                "CC",
                                                                "CXX",
                                                                "LD_LIBRARY_PATH",
                                                                "PKG_CONFIG_PATH",
                                                                "CMAKE_PREFIX_PATH",
                                                                "CARGO_HOME",
                                                                "RUSTUP_HOME",
                                                                "GOPATH",
                                                                "GOROOT",
                                                                "JAVA_HOME",
                                                                "NVM_DIR",
                                                                "NODE_PATH",
                                                                "PYENV_ROOT",
                                                                "PYTHONPATH",
                                                                "VIRTUAL_ENV",
                                                                "CONDA_PREFIX"});

// Nobody is at the other end, so programs must not page, colour or prompt.
constexpr std::array unattended{"TERM=dumb",     "NO_COLOR=1",      "PAGER=cat",
                                "GIT_PAGER=cat", "GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0"};

std::string_view name_of(std::string_view entry) {
  return take_field(entry, "=");
}

}  // namespace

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

bool is_allow_listed(std::string_view name) {
  return name.starts_with("LC_") || std::ranges::count(allowed_names, name) > 0;
}

std::vector<std::string> allow_listed_environment(std::span<const std::string> extra) {
  const auto is_extra = [&](std::string_view name) { return std::ranges::count(extra, name) > 0; };

  std::vector<std::string> entries;
  for (char* const* entry = environ; *entry; ++entry) {
    const std::string_view name = name_of(*entry);
    if (is_allow_listed(name) || is_extra(name)) entries.emplace_back(*entry);
  }
  for (const char* entry : unattended) {
    if (!is_extra(name_of(entry))) entries.emplace_back(entry);
  }
  return entries;
}

std::vector<std::string> inherited_environment(std::vector<std::string> entries) {
  const std::size_t given = entries.size();
  for (char* const* entry = environ; *entry; ++entry) {
    if (std::ranges::count(std::span{entries}.first(given), name_of(*entry), name_of) == 0)
      entries.emplace_back(*entry);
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
