#pragma once

#include <filesystem>
#include <functional>

#include <tenter/io/files.hpp>

#include "server/http/message.hpp"

namespace tenter::app {

/// Gives `work` an empty folder, and removes it afterwards. It lies under the workspace root, so a
/// rename leads from it into a workspace, and no tenant can reach it. What a killed server has left
/// goes at a later call.
Task<> with_staging(std::filesystem::path root,
                    std::function<Task<>(const std::filesystem::path& folder)> work);

/// Creates `file` with all of `bytes`, and gives its size.
Task<std::uint64_t> receive_file(ByteSource bytes, std::filesystem::path file);

/// Throws 507 if so much more beside `file` would leave too little for the journal. Blocks.
void require_room(const Descriptor& file, std::uint64_t bytes);
[[noreturn]] void throw_disk_full();

}  // namespace tenter::app
