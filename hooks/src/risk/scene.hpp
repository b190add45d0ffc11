#pragma once

#include "shell/analysis.hpp"

namespace tenter::risk {

/// What a rule can consult beside the one command or file that it judges.
class Scene {
 public:
  Scene(const shell::Analysis& commands, std::string workspace);

  /// Under a folder for temporary files, and apart from the workspace and the home folder.
  [[nodiscard]] bool is_temporary(std::string_view path) const;
  [[nodiscard]] bool is_in_workspace(std::string_view path) const;

  /// The commands whose output leads into the command numbered `source`, starting with that one.
  /// Only the nearest are given.
  [[nodiscard]] std::vector<const shell::Command*> upstream(int source) const;

  const shell::Analysis& analysis;
  std::string root;
  std::string home;
};

}  // namespace tenter::risk
