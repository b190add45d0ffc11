#include "sandbox/toolchains.hpp"

#include <re2/re2.h>

#include <tenter/io/environment.hpp>
#include <tenter/io/strings.hpp>

#include "paths/resolve.hpp"
#include "paths/user_config.hpp"
#include "posix/regular_file.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_config_files = 100;

/// Under the home folder, with spaces between them. Their shims lead there in ways that no symlink
/// shows.
constexpr std::string_view version_managers =
    ".pyenv .python-version .virtualenvs .rbenv .rvm .gem .nodenv .nvm .fnm .volta .bun .deno "
    ".goenv .jenv .sdkman .rustup .asdf .tool-versions .ghcup .opam .elan .juliaup .dotnet "
    ".config/mise .local/lib .local/pipx .local/share/fnm .local/share/gem/ruby .local/share/mise "
    ".local/share/pipx .local/share/pypoetry .local/share/uv/python .local/share/uv/tools "
    ".local/share/virtualenvs";
/// Those of the system's that are not in `system_folders`.
constexpr std::string_view system_data =
    "/sys /nix /gnu /var/lib/dpkg /var/lib/rpm /var/lib/gems /var/lib/ghc /var/lib/texmf "
    "/var/lib/ca-certificates /var/cache/fontconfig";
constexpr std::string_view path_variables =
    "*_ROOT|GOROOT|RUSTUP_HOME|JAVA_HOME|ANDROID_HOME|VOLTA_HOME|PNPM_HOME|GEM_HOME|*_DIR|*_PATH|"
    "PYTHONPATH|VIRTUAL_ENV|CONDA_PREFIX|CC|CXX|SSL_CERT_FILE|*_CA_*|*CAINFO|PIP_CERT|"
    "PIP_FIND_LINKS|GOPROXY";

/// Not all of the folder above `bin`, which may be a project of the user's, or `~/.local`.
std::vector<fs::path> installation_of(const fs::path& end) {
  std::error_code missing;
  const fs::path bin = is_directory(end, missing) ? end : end.parent_path();
  if (!shell::one_of(bin.filename().native(), "bin|sbin|shims")) return {};
  const fs::path prefix = bin.parent_path();
  if (lies_in(prefix, system_folders) || shell::is_within(home_folder(), prefix.native()))
    return {};
  if (bin.filename() == "shims") return {prefix};
  // A conda environment, a venv, Go, a JDK, and Homebrew.
  for (const char* marker : {"conda-meta", "pyvenv.cfg", "pkg/tool", "lib/jvm.cfg", "Cellar"}) {
    if (exists(prefix / marker, missing)) return {prefix};
  }
  std::vector parts{bin};
  for (const char* name : {"lib", "lib64", "libexec", "include", "conf", "boot", "share"}) {
    if (is_directory(symlink_status(prefix / name, missing)) && prefix.filename() != ".local")
      parts.push_back(prefix / name);
  }
  return parts;
}

std::vector<fs::path> named_by_variables() {
  std::vector<fs::path> paths;
  for (const std::string& entry : allow_listed_environment()) {
    std::string_view value = entry;
    if (!shell::one_of(take_field(value, "="), path_variables)) continue;
    while (!value.empty()) {
      // This also takes the path of a `file:` URL.
      const bool is_url = value.starts_with("http");
      const std::string_view path = take_field(value, is_url ? "," : ":,");
      if (path.starts_with('/')) paths.emplace_back(path);
    }
  }
  return paths;
}

std::string without_credentials(std::string_view text) {
  static const RE2 credential{
      R"re((?i)(_auth\w*|token|pass(word)?|secret|extraheader|authident|api[-_]?key)"?\s*([=:]|\s"))re"};
  std::string kept;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    const std::string plain = without_url_credentials(std::string{line});
    if (!RE2::PartialMatch(plain, credential)) kept += plain;
  }
  return kept;
}

}  // namespace

std::vector<Toolchain> find_toolchains(std::vector<fs::path> hidden) {
  std::vector<fs::path> paths = named_by_variables();
  for (std::string_view rest = system_data; !rest.empty();)
    paths.emplace_back(take_field(rest, " "));
  for (std::string_view rest = version_managers; !rest.empty();)
    paths.push_back(home_folder() / fs::path{take_field(rest, " ")});
  std::ranges::move(folders_on_path(), std::back_inserter(paths));
  std::ranges::move(programs_out_of_sight(std::move(hidden)), std::back_inserter(paths));

  std::vector<Toolchain> toolchains;
  for (const fs::path& path : paths) {
    Route route = route_of(path);
    if (route.end.empty()) continue;
    std::vector<fs::path> parts = installation_of(route.end);
    toolchains.push_back({std::move(route), std::move(parts)});
  }
  return toolchains;
}

std::vector<ConfigFile> find_config_files() {
  static const RE2 names_path{
      R"re((?im)^\s*(path|excludesfile|attributesfile|hookspath|template(?:dir)?|sslcainfo|cafile|)re"
      R"re(cainfo|cert|find-links|local-registry|linker|rustc-wrapper)\s*=\s*"?([^"\r\n]+))re"};
  std::vector<ConfigFile> files;
  std::vector<fs::path> paths = user_config_files();
  for (std::size_t i = 0; i < std::min(paths.size(), max_config_files); ++i) {
    ConfigFile file{route_of(paths[i])};
    if (file.route.end.empty()) continue;
    const std::string text = read_regular_file(file.route.end, max_config_bytes);
    re2::StringPiece rest{text};
    for (std::string key, value; RE2::FindAndConsume(&rest, names_path, &key, &value);)
      paths.push_back(paths[i].parent_path() / with_home_expanded(trimmed(value)));
    if (std::string kept = without_credentials(text);
        kept != text && text.size() <= max_config_bytes)
      file.harmless_text = std::move(kept);
    files.push_back(std::move(file));
  }
  return files;
}

}  // namespace tenter
