#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include <tenter/io/task.hpp>

#include "snapshots/file_state.hpp"

namespace tenter {

/// The git program, at work on a store of ours. It reads no configuration but the workspace's
/// ignore rules, applies no attributes, and never writes to the workspace. Failures are exceptions.
class Git {
 public:
  static constexpr std::size_t max_files = 200'000;

  Git(std::filesystem::path store, std::filesystem::path workspace)
      : store_{std::move(store)}, workspace_{std::move(workspace)} {}

  /// Makes the store, if it is not there. Blocks.
  void create() const;

  /// Whether the store holds this object. Blocks.
  [[nodiscard]] bool has(const std::string& id) const;

  /// The files and symlinks that are not ignored, outside nested repositories.
  [[nodiscard]] Task<std::vector<std::string>> list_files() const;

  /// Stores the files' exact bytes, and gives their object ids.
  [[nodiscard]] Task<std::vector<std::string>> save(std::span<const std::string> paths) const;

  [[nodiscard]] Task<std::vector<std::string>> load(std::span<const std::string> ids) const;

  /// A patch of those `changes` whose two sides were saved.
  [[nodiscard]] Task<std::string> diff(std::span<const FileChange> changes) const;

 private:
  [[nodiscard]] Task<std::vector<std::string>> list_under(std::filesystem::path top) const;

  std::filesystem::path store_;
  std::filesystem::path workspace_;
};

}  // namespace tenter
