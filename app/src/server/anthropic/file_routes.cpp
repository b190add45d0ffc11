#include <tenter/io/text.hpp>

#include "server/anthropic/collection.hpp"
#include "server/anthropic/groups.hpp"
#include "server/anthropic/multipart.hpp"
#include "server/anthropic/outputs.hpp"
#include "server/files/stored_files.hpp"
#include "server/files/workspace_files.hpp"

namespace tenter::app::anthropic {
namespace {

/// For the boundaries and the part's headers.
constexpr std::size_t form_overhead = 16'384;
constexpr std::size_t max_file_name_characters = 255;
constexpr std::size_t max_ids = 100;

[[noreturn]] void refuse_part(const MultipartReader::Part& part) {
  refuse(fmt::format("the field \"{}\" in an upload", preview(part.name)),
         "send one file alone, and delete it when it is no longer needed");
}

json::object file_of(const MultipartReader::Part& part, std::uint64_t size) {
  std::string name = preview(part.filename.substr(part.filename.find_last_of("/\\") + 1),
                             max_file_name_characters);
  if (name.empty()) name = "unnamed";
  const bool has_type =
      !part.content_type.empty() && part.content_type != "application/octet-stream";
  return {{"filename", name},
          {"mime_type", has_type ? part.content_type : mime_type_of(name)},
          {"size_bytes", size},
          {"downloadable", true}};
}

/// Stores the bytes of the form's one part under `id`; or, with none, only reads them.
Task<json::object> receive(const Call& call, std::optional<std::string> id) {
  const std::uint64_t limit = call.services.file_limits.max_file_bytes;
  MultipartReader form{call.request.header("content-type").value_or(""),
                       call.request.stream_body(limit + form_overhead)};
  const auto part = co_await form.next_part();
  if (!part) throw std::invalid_argument{"the form is empty; give it a part named file"};
  if (part->name != "file") refuse_part(*part);
  std::uint64_t size = 0;
  const ByteSource bytes = [&]() -> Task<std::string> {
    std::string piece = co_await form.read();
    size += piece.size();
    if (size > limit)
      throw HttpError{413, fmt::format("the file is over {} bytes; send a smaller one", limit)};
    if (!piece.empty()) co_return piece;
    // Before the end is reported, so that nothing is kept of a form that is refused.
    if (const auto other = co_await form.next_part()) refuse_part(*other);
    co_return piece;
  };
  if (id) co_await store_file(call, std::move(*id), bytes);
  for (bool has_more = !id; has_more;) has_more = !(co_await bytes()).empty();
  co_return file_of(*part, size);
}

Task<Response> upload_file(const Call& call) {
  require_connected(call);
  const std::string id = new_id(call, "file");
  const Collection files{call, "file"};
  if (const auto earlier = co_await files.documents().find(id)) {
    for (const auto& [name, value] : co_await receive(call, std::nullopt)) {
      if (earlier->body.at(name) == value) continue;
      throw HttpError{409,
                      "this idempotency key was used for another file; give each file its own",
                      {},
                      "key_reused"};
    }
    co_return json_response(earlier->body);
  }
  const json::object file = co_await receive(call, id);
  std::exception_ptr refusal;
  try {
    co_return json_response((co_await files.create(id, file)).body);
  } catch (const std::invalid_argument&) {
    refusal = std::current_exception();
  }
  co_await remove_stored_file(call, id);
  std::rethrow_exception(refusal);
}

Task<json::object> find_metadata(const Call& call, std::string id) {
  if (auto output = co_await find_output(call, id)) co_return std::move(output->file);
  const Collection files{call, "file"};
  co_return (co_await files.get(id)).body;
}

Task<Response> list_by_ids(const Call& call, std::vector<std::string> asked) {
  const std::set ids(asked.begin(), asked.end());
  if (ids.size() > max_ids) throw std::invalid_argument{"ids has over 100 entries; give fewer"};
  for (const auto* name : {"limit", "page", "scope_id"}) {
    if (call.query.contains(name))
      throw std::invalid_argument{fmt::format("give either ids or {}", name)};
  }
  json::array files;
  for (const std::string& id : ids) {
    try {
      files.emplace_back(co_await find_metadata(call, id));
    } catch (const HttpError& error) {
      if (error.status != 404) throw;
    }
  }
  co_return json_response(page_of(std::move(files), {}));
}

Task<Response> list_all(const Call& call) {
  if (auto ids = list_asked(call, "ids"); !ids.empty())
    co_return co_await list_by_ids(call, std::move(ids));
  if (call.query.contains("scope_id")) {
    const PageQuery page{text_asked(call, "page"), limit_asked(call, 100, 1000)};
    co_return json_response(co_await list_outputs(call, text_asked(call, "scope_id"), page));
  }
  const Collection files{call, "file"};
  co_return co_await files.list();
}

Task<Response> show_file(const Call& call) {
  co_return json_response(co_await find_metadata(call, call.id));
}

Task<Response> download_file(const Call& call) {
  if (const auto output = co_await find_output(call, call.id))
    co_return co_await send_file(call.services, output->workspace, output->path);
  const Collection files{call, "file"};
  co_await files.get(call.id);
  co_return co_await send_stored_file(call, call.id);
}

Task<Response> remove_file(const Call& call) {
  if (const auto output = co_await find_output(call, call.id)) {
    co_await delete_file(call.services, output->workspace, output->path);
  } else {
    const Collection files{call, "file"};
    co_await files.get(call.id);
    // The bytes first: after a crash between the two, the record is there to be deleted again.
    co_await remove_stored_file(call, call.id);
    co_await files.remove(call.id);
  }
  co_return json_response({{"id", call.id}, {"type", "file_deleted"}});
}

}  // namespace

Routes file_routes() {
  using enum Role;
  return {
      {"POST", "/anthropic/v1/files", {use}, upload_file, {}, true},
      {"GET",
       "/anthropic/v1/files",
       {use},
       list_all,
       {"limit", "page", "scope_id", "ids", "ids[]"}},
      {"GET", "/anthropic/v1/files/{id}", {use}, show_file},
      {"DELETE", "/anthropic/v1/files/{id}", {use}, remove_file},
      {"GET", "/anthropic/v1/files/{id}/content", {use}, download_file},
  };
}

}  // namespace tenter::app::anthropic
