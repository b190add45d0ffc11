#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <tenter/io/task.hpp>

// Keeps what some files hold out of a command's output, whichever program has printed it. Any
// thread may use these, and their functions block.
namespace tenter {

class Invocation;

/// Takes an absolute path, and the workspace.
using FilePicker = std::function<bool(const std::filesystem::path&, const std::filesystem::path&)>;

/// Finds the files and folders that a picker wants. It remembers each folder's listing, so a second
/// search only checks the folders' times. It passes over `.git` and dependency folders.
class FileFinder {
 public:
  static constexpr std::size_t max_folders = 200'000;

  explicit FileFinder(FilePicker picks);

  struct Found {
    /// A folder stands for all that it holds.
    std::vector<std::filesystem::path> paths;
    /// False past `max_folders`.
    bool is_complete = true;
    std::size_t folders_searched = 0;
  };
  [[nodiscard]] Found find(const std::filesystem::path& start,
                           const std::filesystem::path& workspace) const;

 private:
  struct Memory;
  std::shared_ptr<Memory> memory_;
};

/// Puts markers in place of what some files hold.
class FileRedactor {
 public:
  enum class Part {
    /// The values that look secret, so that a port or a host in `.env` stays readable elsewhere.
    secret_values,
    every_line,
  };

  /// It knows the `files` as they are now, all that `older` knows, and any version in a diff of a
  /// file that `picks` wants.
  FileRedactor(Part part, std::span<const std::filesystem::path> files, FilePicker picks,
               std::filesystem::path workspace, const FileRedactor& older);
  /// It knows only these lines of files.
  explicit FileRedactor(Part part, std::span<const std::string> lines = {});

  /// This one does not block.
  [[nodiscard]] std::string redact(std::string_view text) const;

 private:
  class Knowledge;
  std::shared_ptr<const Knowledge> knowledge_;
};

/// Learns the versions of some files that git could print: those in the index and in the latest
/// commits. It remembers them for each repository, and reads only what is new.
class FileHistory {
 public:
  static constexpr std::size_t max_commits = 1'000;

  FileHistory(FileRedactor::Part part, FilePicker picks);

  /// For a call that has run. This one does not block.
  [[nodiscard]] Task<FileRedactor> redactor_for(Invocation call) const;

 private:
  struct Memory;
  std::shared_ptr<Memory> memory_;
};

}  // namespace tenter
