#include <tenter/journal/evidence.hpp>

#include "server/routes/groups.hpp"

namespace tenter::app {
namespace {

constexpr std::string_view plain_text = "text/plain; charset=utf-8";
/// An export is made in memory, which all sessions share.
constexpr std::size_t max_served_export_bytes = std::size_t{64} << 20U;

Task<Response> show_public_keys(const Call& call) {
  std::string pem = co_await public_keys(call.services.agent.journal());
  co_return Response{.content_type = plain_text, .body = std::move(pem)};
}

Task<Response> show_checkpoint(const Call& call) {
  std::string text = co_await take_checkpoint(call.services.agent.journal(), call.key->tenant);
  co_return Response{.content_type = plain_text, .body = std::move(text)};
}

Task<Response> show_verification(const Call& call) {
  co_await call.services.host.find(call.session());
  const Verification result = co_await verify_session(call.services.agent.journal(), call.id);
  co_return json_response(to_json(result));
}

/// The exact records can hold the operator's secrets, which a tenant sees only as markers. And a
/// key that only reads the metrics sees no session.
Task<Response> show_export(const Call& call) {
  if (!call.key->roles.contains(Role::use))
    throw HttpError{403, "an export needs the roles administer and use; ask for a key with both"};
  co_await call.services.host.find(call.session());
  try {
    std::string text =
        co_await export_session(call.services.agent.journal(), call.id, max_served_export_bytes);
    co_return Response{.content_type = "application/octet-stream", .body = std::move(text)};
  } catch (const ExportRefused& refusal) {
    // A client is not told what any other `JournalError` says.
    if (refusal.cause == ExportRefused::Cause::damaged) throw HttpError{500, refusal.what()};
    throw HttpError{413, std::string{refusal.what()} + "; use tenter audit ID --export FILE"};
  }
}

}  // namespace

Routes evidence_routes() {
  using enum Role;
  return {
      {"GET", "/v1/audit/public-key", {use, approve, administer}, show_public_keys},
      {"GET", "/v1/audit/checkpoint", {use, approve}, show_checkpoint},
      {"GET", "/v1/sessions/{id}/verification", {use, approve}, show_verification},
      {"GET", "/v1/sessions/{id}/export", {administer}, show_export},
  };
}

}  // namespace tenter::app
