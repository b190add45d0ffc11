#include "server/files/routes.hpp"

#include <tenter/io/text.hpp>

#include "assembly/small_pools.hpp"
#include "server/files/archives.hpp"
#include "server/files/removal.hpp"
#include "server/files/workspace_files.hpp"
#include "server/services/parameters.hpp"
#include "text/digest.hpp"

namespace tenter::app {
namespace {

std::optional<bool> flag_asked(const Call& call, std::string_view name) {
  if (!call.query.contains(name)) return std::nullopt;
  return choice_of(text_asked(call, name), name, {"false", "true", "0", "1"}) % 2 == 1;
}

Task<std::filesystem::path> workspace_of(const Call& call) {
  co_return (co_await find_within_reach(call)).workspace;
}

/// To ignore this header would store a part as if it were the whole.
ByteSource whole_body(const Call& call, std::uint64_t max_bytes) {
  if (call.request.header("content-range"))
    throw std::invalid_argument{
        "an upload cannot be resumed; send all of it, with no Content-Range"};
  if (call.request.header("content-type").value_or("").starts_with("multipart/form-data"))
    throw HttpError{415, "this route takes no form; send the bytes alone, as curl -T does"};
  return call.request.stream_body(max_bytes);
}

Task<Response> upload_file(const Call& call) {
  if (call.request.header("content-encoding").value_or("identity") != "identity")
    throw HttpError{415, "a file is stored as it is sent; use no Content-Encoding"};
  const auto workspace = co_await workspace_of(call);
  const PutFile put = co_await put_file(call.services, workspace, call.item,
                                        whole_body(call, call.services.file_limits.max_file_bytes),
                                        flag_asked(call, "executable"));
  co_return json_response(to_json(put.entry), put.is_new ? 201 : 200);
}

Task<Response> download_file(const Call& call) {
  const auto workspace = co_await workspace_of(call);
  co_return co_await send_file(call.services, workspace, call.item);
}

Task<Response> remove_file(const Call& call) {
  const auto workspace = co_await workspace_of(call);
  co_await delete_file(call.services, workspace, call.item,
                       flag_asked(call, "recursive").value_or(false));
  co_return json_response({{"path", to_utf8(call.item)}, {"deleted", true}});
}

Task<Response> show_files(const Call& call) {
  const auto workspace = co_await workspace_of(call);
  const auto page =
      co_await list_files(call.services, workspace, text_asked(call, "path"), page_asked(call),
                          number_asked<std::size_t>(call, "depth").value_or(SIZE_MAX));
  co_return co_await in_small_pool([&] { return list_of(page.items, page.next); });
}

Task<Response> upload_archive(const Call& call) {
  const auto workspace = co_await workspace_of(call);
  const PutArchive put =
      co_await put_archive(call.services, workspace, text_asked(call, "path"),
                           whole_body(call, call.services.file_limits.max_archive_bytes));
  co_return json_response({{"files", put.files}, {"replaced", put.replaced}, {"bytes", put.bytes}});
}

Task<Response> download_archive(const Call& call) {
  const auto workspace = co_await workspace_of(call);
  const bool is_gzipped =
      flag_asked(call, "gzip").value_or(call.request.header("accept") == "application/gzip");
  co_return co_await send_archive(call.services, workspace, text_asked(call, "path"), is_gzipped);
}

Task<Response> download_image(const Call& call) {
  const Image image = co_await call.services.host.image(call.session(), call.item);
  // A response does not own its type.
  std::string_view type = "application/octet-stream";
  for (const std::string_view known : {"image/png", "image/jpeg", "image/gif", "image/webp"}) {
    if (image.media_type() == known) type = known;
  }
  co_return co_await in_small_pool(
      [&] { return Response{200, type, from_base64(image.base64()).value()}; });
}

Task<Response> delete_session(const Call& call) {
  const Services& services = call.services;
  const bool with_workspace = flag_asked(call, "workspace").value_or(false);
  const HostedSession session = co_await find_within_reach(call);
  if (with_workspace && co_await shares_workspace(services.agent, session)) {
    throw HttpError{409,
                    "another session uses the workspace; delete that first, or keep the workspace",
                    {},
                    "workspace_in_use"};
  }
  co_await services.host.remove(call.session());
  const bool is_removed = co_await remove_remains(
      services.agent, services.workspace_root, session,
      with_workspace ? WorkspaceFate::remove_if_unused : WorkspaceFate::keep);
  json::object deleted = to_json(session);
  deleted["workspace_removed"] = is_removed;
  co_return json_response(deleted);
}

}  // namespace

Routes file_routes() {
  using enum Role;
  return {
      {"GET", "/v1/sessions/{id}/files", {use}, show_files, {"limit", "after", "path", "depth"}},
      {"PUT", "/v1/sessions/{id}/files/{path}", {use}, upload_file, {"executable"}, true},
      {"GET", "/v1/sessions/{id}/files/{path}", {use}, download_file},
      {"DELETE", "/v1/sessions/{id}/files/{path}", {use}, remove_file, {"recursive"}},
      {"PUT", "/v1/sessions/{id}/archive", {use}, upload_archive, {"path"}, true},
      {"GET", "/v1/sessions/{id}/archive", {use}, download_archive, {"path", "gzip"}},
      {"GET", "/v1/sessions/{id}/images/{item}", {use, approve}, download_image},
      {"DELETE", "/v1/sessions/{id}", {use}, delete_session, {"workspace"}},
  };
}

}  // namespace tenter::app
