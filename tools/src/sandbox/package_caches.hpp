#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <tenter/io/files.hpp>
#include <tenter/tools/invocation.hpp>
#include <tenter/tools/sandbox.hpp>

namespace tenter {

std::filesystem::path cache_folder_of(const SandboxOptions& options);

/// The package caches of one command. It reads the user's through an overlay, and what it adds
/// stays in a folder of Tenter's, of which each tenant and each of the user's projects has its own.
/// Keep it until the command has ended.
class PackageCaches {
 public:
  /// One folder, as the command sees it.
  struct Mount {
    std::filesystem::path place;
    /// For bubblewrap. A link only works where no real folder shows.
    std::vector<std::string> arguments;
    bool is_link = false;
  };

  /// Blocks. Throws `std::system_error`.
  PackageCaches(const SandboxOptions& options, const Invocation& call);

  std::vector<Mount> mounts;
  /// `NAME=value`, for tools that might look elsewhere.
  std::vector<std::string> environment;

 private:
  void add_for_strict();
  void add(const std::filesystem::path& users, const std::string& name, bool may_add);
  void prune_if_due() const;

  std::filesystem::path folder_;
  std::filesystem::path general_place_;
  /// Shared, against pruning; and the sole right to the overlays' upper folders.
  Descriptor use_;
  std::vector<Descriptor> writing_;
};

}  // namespace tenter
