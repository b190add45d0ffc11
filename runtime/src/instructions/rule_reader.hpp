#pragma once

#include <optional>
#include <set>
#include <span>

#include <tenter/runtime/permission_guard.hpp>
#include <tenter/runtime/project_rules.hpp>
#include <tenter/tools/glob.hpp>

#include "instructions/rule_file.hpp"

namespace tenter {

/// Finds rule files and follows their imports. It gives each file once, after those that it
/// imports. Its functions block.
class RuleReader {
 public:
  RuleReader(std::filesystem::path workspace, std::filesystem::path project,
             const ProjectRuleOptions& options);

  void read_users(const ProjectRuleOptions& options);
  /// `folder` is in the project.
  void read_folder(const std::filesystem::path& folder);
  /// Of the files found so far that have `paths`, reads those that are for `file`.
  void read_rules_for(const std::filesystem::path& file);
  /// Whether there are any such files. It does not block.
  [[nodiscard]] bool has_rules_for_paths() const { return !waiting_.empty(); }

  /// What has been read since the last call.
  std::vector<RuleFile> take_files();
  std::vector<std::string> take_warnings();

 private:
  enum class Owner { user, project };

  struct ForPaths {
    std::filesystem::path file;
    Owner owner;
    /// Where `globs` start.
    std::filesystem::path folder;
    std::vector<Glob> globs;
  };

  /// Nothing if it is blank, or after a warning.
  std::optional<RuleFile> open(const std::filesystem::path& path, Owner owner);
  /// Gives the first that can be used, or an empty path.
  std::filesystem::path read_first_of(std::span<const std::filesystem::path> candidates,
                                      Owner owner);
  void read_collection(const std::filesystem::path& collection, Owner owner,
                       const std::filesystem::path& folder);
  void read_collected(const std::filesystem::path& path, Owner owner,
                      const std::filesystem::path& folder);
  void add(RuleFile file, Owner owner, int hops = 0);
  void follow(const std::string& import, const std::filesystem::path& from, Owner owner, int hops);
  [[nodiscard]] bool is_off_limits(const std::filesystem::path& file) const;
  void leave_out(const std::filesystem::path& file, std::string_view reason);

  std::filesystem::path workspace_;
  std::filesystem::path project_;
  std::size_t max_bytes_;
  std::optional<PermissionGuard> guard_;

  /// By their real paths.
  std::set<std::filesystem::path> added_;
  std::size_t opened_ = 0;
  /// Of imports, and of the entries of `rules` folders.
  std::size_t lookups_left_ = 10'000;
  std::vector<ForPaths> waiting_;
  std::vector<RuleFile> files_;
  std::vector<std::string> warnings_;
};

}  // namespace tenter
