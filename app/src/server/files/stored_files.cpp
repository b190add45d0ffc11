#include "server/files/stored_files.hpp"

#include <algorithm>
#include <cctype>

#include "async/blocking.hpp"
#include "posix/regular_file.hpp"
#include "server/files/file_response.hpp"
#include "server/files/staging.hpp"
#include "server/files/workspace_files.hpp"
#include "snapshots/store.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void throw_unknown() {
  throw HttpError{404, "there is no such file"};
}

Task<fs::path> place_of(const Call& call, const std::string& id) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-';
  };
  if (id.empty() || !std::ranges::all_of(id, is_plain)) throw_unknown();
  co_await require_mounted(call.services.volume);
  co_return call.services.workspace_root / ".tenter" / "files" / call.key->tenant / id;
}

Descriptor open_stored(const fs::path& file) {
  Descriptor opened = open_regular_file(file);
  if (!opened) throw_unknown();
  return opened;
}

}  // namespace

Task<std::uint64_t> store_file(const Call& call, std::string id, ByteSource bytes) {
  const fs::path file = co_await place_of(call, id);
  std::uint64_t size = 0;
  const auto work = [&](const fs::path& staging) -> Task<> {
    const fs::path draft = staging / id;
    size = co_await receive_file(std::move(bytes), draft);
    co_await slow_blocking([&] {
      flush_paths({draft});
      create_private_folders(file.parent_path());
      fs::rename(draft, file);
      flush_paths({file.parent_path()});
    });
  };
  co_await with_staging(call.services.workspace_root, work);
  co_return size;
}

Task<Response> send_stored_file(const Call& call, std::string id) {
  const fs::path file = co_await place_of(call, id);
  co_return co_await slow_blocking([&] { return file_response(open_stored(file)); });
}

Task<> copy_stored_file(const Call& call, std::string id, fs::path workspace, std::string path) {
  const Response source = co_await send_stored_file(call, std::move(id));
  const ByteSource bytes = [&] { return source.stream->next(); };
  co_await put_file(call.services, std::move(workspace), std::move(path), bytes);
}

Task<> remove_stored_file(const Call& call, std::string id) {
  const fs::path file = co_await place_of(call, id);
  co_await slow_blocking([&] { fs::remove(file); });
}

}  // namespace tenter::app
