#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "server/files/file_response.hpp"
#include "server/files/paths.hpp"
#include "server/files/tree_walk.hpp"

struct archive;

namespace tenter::app {

/// Packs a folder of a workspace as it is asked for pieces. Its functions block.
class TarWriter {
 public:
  /// The entries are named from `folder`, which is free of symlinks.
  TarWriter(const std::filesystem::path& workspace, const std::string& folder, ReadDenials denials,
            bool is_gzipped);
  TarWriter(const TarWriter&) = delete;
  TarWriter& operator=(const TarWriter&) = delete;
  ~TarWriter();

  /// Empty at the end.
  std::string next();

 private:
  void add(FileEntry entry);
  void write_header(const FileEntry& entry);
  void require(bool has_worked) const;

  std::filesystem::path workspace_;
  std::size_t prefix_bytes_;
  ReadDenials denials_;
  TreeWalk walk_;
  /// The one whose bytes are being packed.
  std::optional<FileReader> file_;
  std::string packed_;
  bool has_ended_ = false;
  std::unique_ptr<archive, int (*)(archive*)> tar_;
};

}  // namespace tenter::app
