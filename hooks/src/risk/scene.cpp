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
  for (const auto temp :
       std::to_array<std::string_view>({chosen, "/tmp", "/var/tmp", "/dev/shm"})) {
    if (temp == "/" || path == temp || !is_within(path, temp) || is_in_workspace(temp)) continue;
    const auto top_of = [&](std::string_view inner) {
      return inner.substr(0, inner.find('/', temp.size() + 1));
    };
    if (!shell::fits_pattern(top_of(root), top_of(path)) &&
        !shell::fits_pattern(top_of(home), top_of(path)))
      return true;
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
