#include "risk/scene.hpp"

#include <algorithm>

#include "process/environment.hpp"
#include "shell/paths.hpp"

namespace tenter::risk {
namespace {

constexpr std::size_t max_upstream = 16;

}  // namespace

using shell::is_within;

Scene::Scene(const shell::Analysis& commands, std::string workspace)
    : analysis{commands}, root{std::move(workspace)}, home{home_folder()} {}

bool Scene::is_temporary(std::string_view path) const {
  const std::string chosen = shell::absolute_path("/", environment_variable("TMPDIR"));
  for (const std::string_view folder :
       std::to_array<std::string_view>({chosen, "/tmp", "/var/tmp", "/dev/shm"})) {
    if (folder == "/" || !is_within(path, folder) || path == folder) continue;
    const std::string_view entry = path.substr(0, path.find('/', folder.size() + 1));
    const auto shares_entry = [&](std::string_view kept) {
      return shell::fits_pattern(kept.substr(0, kept.find('/', folder.size() + 1)), entry) ||
             (is_within(folder, kept) && kept == root);
    };
    if (!shares_entry(root) && !shares_entry(home)) return true;
  }
  return false;
}

bool Scene::is_in_workspace(std::string_view path) const {
  return is_within(path, root);
}

std::vector<const shell::Command*> Scene::upstream(int source) const {
  std::vector<const shell::Command*> found;
  const auto add = [&](int index) {
    if (index == shell::no_command || found.size() == max_upstream) return;
    if (std::ranges::count(found, &analysis.commands[index]) == 0)
      found.push_back(&analysis.commands[index]);
  };
  add(source);
  for (std::size_t i = 0; i < found.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    const shell::Command& command = *found[i];
    add(command.input.source);
    if (shell::one_of(command.program, "echo|printf|cat") && !command.args.empty())
      add(command.args.back().source);
  }
  return found;
}

}  // namespace tenter::risk
