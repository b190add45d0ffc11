#pragma once

#include <optional>
#include <string>

#include <tenter/io/files.hpp>

// For files that a command may have made. These never wait on a pipe or follow a symlink at the
// end of a path. They block.
namespace tenter {

/// No descriptor if there is no such regular file, or it may not be read.
Descriptor open_regular_file(const std::string& path);
/// As `Descriptor::read_all`; empty if it cannot be opened.
std::string read_regular_file(const std::string& path, std::size_t limit);
bool have_same_bytes(const std::string& one, const std::string& other);
/// Shares the blocks, where the file system can. Throws.
void copy_bytes(const Descriptor& from, const Descriptor& to);
/// Gives `to` the extended attributes and the ACL of the file `name` in `folder`, as far as it may.
void copy_attributes(const Descriptor& folder, const std::string& name, const Descriptor& to);
/// In nanoseconds. 0 leaves it as it is.
void set_modified_time(const Descriptor& file, std::int64_t time);
/// When the file or folder was made, in nanoseconds; nothing if it is gone, or its disk keeps no
/// such time.
std::optional<std::int64_t> birth_time_of(const std::string& path);
/// Whether any process has it open. False also if the file is another user's.
bool is_open_elsewhere(const std::string& path);
/// Also removes folders that even their owner may not change, as Go's module cache has them.
void remove_tree(const std::filesystem::path& folder);

}  // namespace tenter
