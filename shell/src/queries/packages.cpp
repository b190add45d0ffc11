#include <array>

#include <tenter/shell/arguments.hpp>
#include <tenter/shell/packages.hpp>

namespace tenter::shell {
namespace {

struct Installer {
  Ecosystem ecosystem;
  std::string_view programs;
  /// As for `Arguments::fit`.
  std::string_view shape;
};

using enum Ecosystem;
constexpr auto installers = std::to_array<Installer>({
    {npm, "npm|pnpm|yarn|bun|deno",
     "install|i|ci|add|update|up|upgrade|remove|rm|uninstall|un|dedupe|prune|fetch|exec|x|dlx|"
     "create|init|view|info|show|outdated|audit|install-test|it"},
    {npm, "yarn", "$"},
    {npm, "yarn", "workspace|workspaces ... add|remove|focus"},
    {npm, "npx|pnpx|bunx|corepack", ""},
    {python, "pip|pip3|pip3.*", "install|download|wheel|index|lock"},
    {python, "uv|poetry|pdm|pipenv|hatch|pipx|rye",
     "add|install|sync|lock|update|remove|run|pip|tool|build|venv|export|tree|env|test|inject"},
    {python, "uvx|pip-compile|pip-sync|tox|nox", ""},
    {cargo, "cargo",
     "add|build|b|check|c|test|t|run|r|bench|clippy|doc|fetch|update|install|remove|tree|metadata|"
     "vendor|fix|info|nextest|generate-lockfile"},
    {go, "go", "get|mod|build|test|run|vet|install|generate|list|work|tool"},
    {maven, "mvn|mvnw|gradle|gradlew", ""},
    {ruby, "bundle|gem", "install|add|update|lock"},
    {ruby, "bundle", "$"},
    {php, "composer", "install|require|update|remove|create-project"},
    {dotnet, "dotnet", "restore|add|build|test|run|tool"},
    {elixir, "mix", "deps.get|deps.update|local.hex"},
});

}  // namespace

std::optional<Ecosystem> installs_from(const Command& command) {
  if (command.remote) return std::nullopt;
  std::span<const Word> words = command.args;
  if (!words.empty() && words.front().text.starts_with('+')) words = words.subspan(1);  // +nightly
  const Arguments args{words};
  if (std::ranges::any_of(args.operands().begin(), args.operands().end(), [&](const Word& word) {
        return one_of(command.program, "mvn*|gradle*") && one_of(word.text, "deploy*|*publish*");
      }))
    return std::nullopt;
  for (const Installer& installer : installers) {
    if (one_of(command.program, installer.programs) && args.fit(installer.shape))
      return installer.ecosystem;
  }
  return std::nullopt;
}

}  // namespace tenter::shell
