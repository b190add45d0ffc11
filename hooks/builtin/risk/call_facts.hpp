#pragma once

#include <optional>
#include <set>

#include <tenter/shell/analysis.hpp>
#include <tenter/tools/invocation.hpp>

#include "risk/nested_repositories.hpp"

namespace tenter::risk {

/// What a rule can consult beside the one command or file that it judges.
class CallFacts {
 public:
  /// Unless it `may_block`, the disk looks empty, and `needs_disk` says whether a rule looked.
  CallFacts(const Invocation& judged, bool may_block);
  CallFacts(const CallFacts&) = delete;
  CallFacts& operator=(const CallFacts&) = delete;
  ~CallFacts() = default;

  /// Under a folder for temporary files, and apart from the workspace and the home folder.
  [[nodiscard]] bool is_temporary(std::string_view path) const;
  [[nodiscard]] bool is_in_workspace(std::string_view path) const;

  /// The commands whose output leads into the command numbered `source`, starting with that one.
  /// Only the nearest are given.
  [[nodiscard]] std::vector<const shell::Command*> upstream(int source) const;

  /// Null for a command that no other runs.
  [[nodiscard]] const shell::Command* parent_of(const shell::Command& command) const;
  /// Whether its output goes into another command.
  [[nodiscard]] bool feeds_another(const shell::Command& command) const;
  [[nodiscard]] bool names_files(const shell::Command& command) const;

  /// Whether a rule may look at this path on the disk now. Never outside the workspace.
  [[nodiscard]] bool may_look_at(std::string_view path) const;
  [[nodiscard]] bool needs_disk() const { return needs_disk_; }
  /// Nothing for what is no small file of the workspace.
  [[nodiscard]] std::optional<std::string> read(const std::string& path) const;
  /// As in `NestedRepositories`.
  [[nodiscard]] std::span<const std::string> unpushed_repositories(const std::string& folder) const;

  const Invocation& call;
  const shell::Analysis& analysis;
  std::string root;
  std::string home;

 private:
  bool may_block_;
  mutable bool needs_disk_ = false;
  mutable std::size_t bytes_left_ = std::size_t{32} << 20U;
  mutable NestedRepositories repositories_{*this};
  /// Made when first asked for.
  mutable std::optional<std::set<const shell::Command*>> feeding_;
  mutable std::optional<std::set<const shell::Command*>> naming_files_;
};

}  // namespace tenter::risk
