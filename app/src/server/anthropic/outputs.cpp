#include "server/anthropic/outputs.hpp"

#include <array>

#include <boost/algorithm/hex.hpp>
#include <boost/algorithm/string/case_conv.hpp>
#include <re2/re2.h>

#include <tenter/io/text.hpp>

#include "async/blocking.hpp"
#include "server/anthropic/collection.hpp"
#include "server/anthropic/mounts.hpp"
#include "server/files/paths.hpp"
#include "server/files/workspace_files.hpp"
#include "text/json_text.hpp"

namespace tenter::app::anthropic {
namespace {

namespace fs = std::filesystem;

constexpr auto mime_types =
    std::to_array<std::pair<std::string_view, std::string_view>>({{".csv", "text/csv"},
                                                                  {".diff", "text/x-diff"},
                                                                  {".gif", "image/gif"},
                                                                  {".gz", "application/gzip"},
                                                                  {".html", "text/html"},
                                                                  {".jpeg", "image/jpeg"},
                                                                  {".jpg", "image/jpeg"},
                                                                  {".json", "application/json"},
                                                                  {".md", "text/markdown"},
                                                                  {".patch", "text/x-diff"},
                                                                  {".pdf", "application/pdf"},
                                                                  {".png", "image/png"},
                                                                  {".svg", "image/svg+xml"},
                                                                  {".txt", "text/plain"},
                                                                  {".xml", "application/xml"},
                                                                  {".zip", "application/zip"}});

std::string modified_at(const FileEntry& entry) {
  return std::string{string_in(to_json(entry), "modified")};
}

json::object file_of(const std::string& session, const FileEntry& entry) {
  const fs::path name = fs::path{entry.path}.filename();
  return {{"id", fmt::format("file_{}_{}", session, boost::algorithm::hex_lower(entry.path))},
          {"type", "file"},
          {"filename", to_utf8(name.string())},
          {"mime_type", mime_type_of(name)},
          {"size_bytes", entry.status.st_size},
          {"created_at", modified_at(entry)},
          {"downloadable", !entry.is_denied},
          {"scope", json::object{{"type", "session"}, {"id", session}}}};
}

bool is_as_mounted(const FileEntry& entry, const Document& session) {
  return std::ranges::any_of(session.body.at("resources").as_array(), [&](const auto& resource) {
    return place_of(resource) == entry.path &&
           modified_at(entry) <= string_in(resource.as_object(), "created_at");
  });
}

Task<fs::path> workspace_of(const Call& call, std::string session_id) {
  const Call to_session{call.services, call.request, call.key, std::move(session_id)};
  co_return (co_await find_within_reach(to_session)).workspace;
}

}  // namespace

Task<std::optional<Output>> find_output(const Call& call, std::string id) {
  static const RE2 form{"file_([a-z0-9]+)_((?:[0-9a-f]{2})+)"};
  std::string session_id;
  std::string digits;
  if (!RE2::FullMatch(id, form, &session_id, &digits)) co_return std::nullopt;
  const Collection sessions{call, "session"};
  co_await sessions.get(session_id);
  const fs::path workspace = co_await workspace_of(call, session_id);
  const ReadDenials denials{call.services.agent};
  FileEntry entry{plain_path(boost::algorithm::unhex(digits))};
  co_await slow_blocking([&] {
    const ResolvedPath resolved = resolve_inside(workspace, entry.path);
    const Descriptor file = find_file(find_parent(resolved), resolved.relative());
    if (!file || ::fstat(file.get(), &entry.status) != 0)
      throw HttpError{404, "there is no such file; list the session's files to find its id"};
    entry.is_denied = denials.cover(resolved);
  });
  co_return Output{workspace, entry.path, file_of(session_id, entry)};
}

Task<json::object> list_outputs(const Call& call, std::string session_id, PageQuery page) {
  const Collection sessions{call, "session"};
  const Document session = co_await sessions.get(session_id);
  const fs::path workspace = co_await workspace_of(call, session_id);
  const bool has_folder = co_await slow_blocking([&] {
    std::error_code missing;
    return is_directory(symlink_status(workspace / "outputs", missing));
  });
  const std::string folder = has_folder ? "outputs" : "";
  const PageQuery entries{page.after, 1000};
  Page<FileEntry> listed = co_await list_files(call.services, workspace, folder, entries);

  json::array files;
  std::string last;
  for (const FileEntry& entry : listed.items) {
    if (!S_ISREG(entry.status.st_mode) || is_as_mounted(entry, session)) continue;
    if (files.size() == page.limit) {
      listed.next = boost::algorithm::hex_lower(last);
      break;
    }
    files.emplace_back(file_of(session_id, entry));
    last = entry.path;
  }
  co_return page_of(std::move(files), listed.next);
}

std::string_view mime_type_of(const fs::path& name) {
  const std::string extension = boost::to_lower_copy(name.extension().string());
  for (const auto& [known, type] : mime_types) {
    if (known == extension) return type;
  }
  return "application/octet-stream";
}

}  // namespace tenter::app::anthropic
