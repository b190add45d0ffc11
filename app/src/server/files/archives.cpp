#include "server/files/archives.hpp"

#include <algorithm>
#include <mutex>
#include <set>

#include "async/blocking.hpp"
#include "async/scope_exit.hpp"
#include "server/files/staging.hpp"
#include "server/files/tar_writer.hpp"
#include "server/files/unpack.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// Unpacking takes a thread for its whole length, and memory for each entry. So a tenant gets two
/// turns at a time, on all of a node's loops together.
class Turns {
 public:
  bool try_to_take(const fs::path& tenant) {
    const std::scoped_lock lock{mutex_};
    if (takers_.count(tenant) == 2) return false;
    takers_.insert(tenant);
    return true;
  }

  void give_back(const fs::path& tenant) {
    const std::scoped_lock lock{mutex_};
    takers_.erase(takers_.find(tenant));
  }

 private:
  std::mutex mutex_;
  std::multiset<fs::path> takers_;
};

Task<PutArchive> unpack_into(const Services& services, const fs::path& workspace,
                             const std::string& prefix, const fs::path& archive) {
  static Turns turns;
  const fs::path tenant = workspace.parent_path();
  while (!turns.try_to_take(tenant)) co_await sleep_for(20ms);
  const ScopeExit turn{[&] { turns.give_back(tenant); }};

  PutArchive put;
  Upload upload = co_await slow_blocking([&] {
    Unpacked unpacked =
        unpack_archive(archive, archive.parent_path() / "files", prefix, services.file_limits);
    fs::remove(archive);
    put.bytes = unpacked.bytes;
    put.files = std::ranges::count_if(unpacked.upload.entries, [](const auto& entry) {
      return entry.second != Upload::Kind::folder;
    });
    return std::move(unpacked.upload);
  });
  put.replaced = co_await place_upload(services.agent, workspace, std::move(upload));
  co_return put;
}

}  // namespace

Task<PutArchive> put_archive(const Services& services, fs::path workspace, std::string folder,
                             ByteSource bytes) {
  folder = co_await slow_blocking([&] { return real_path(workspace, folder); });
  PutArchive put;
  const auto work = [&](const fs::path& staging) -> Task<> {
    const fs::path archive = staging / "archive";
    co_await receive_file(std::move(bytes), archive);
    put = co_await unpack_into(services, workspace, folder, archive);
  };
  co_await with_staging(services.workspace_root, work);
  co_return put;
}

Task<Response> send_archive(const Services& services, fs::path workspace, std::string folder,
                            bool is_gzipped) {
  co_await settle_workspace(services.agent, workspace);
  const ReadDenials denials{services.agent};
  const auto writer = co_await slow_blocking([&] {
    return std::make_shared<TarWriter>(workspace, real_path(workspace, folder), denials,
                                       is_gzipped);
  });
  co_return Response{.content_type = is_gzipped ? "application/gzip" : "application/x-tar",
                     .stream = download_of([writer] { return writer->next(); })};
}

}  // namespace tenter::app
