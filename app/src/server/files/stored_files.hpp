#pragma once

#include <filesystem>
#include <string>

#include "server/services/call.hpp"

// Files that a tenant keeps outside any workspace, where no command can reach them. An `id` is
// the server's own: letters, digits, `_` and `-`. These throw 404 for one that the tenant lacks.

namespace tenter::app {

/// Gives its size, once all of it is on disk. A failure leaves nothing.
Task<std::uint64_t> store_file(const Call& call, std::string id, ByteSource bytes);
Task<Response> send_stored_file(const Call& call, std::string id);
/// As `put_file` does.
Task<> copy_stored_file(const Call& call, std::string id, std::filesystem::path workspace,
                        std::string path);
/// It need not exist.
Task<> remove_stored_file(const Call& call, std::string id);

}  // namespace tenter::app
