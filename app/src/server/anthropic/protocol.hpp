#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/services/parameters.hpp"

// What all routes of the Managed Agents API share: its errors, ids, filters and common fields.

namespace tenter::app::anthropic {

inline constexpr std::string_view path_prefix = "/anthropic/";

/// In the shape from which the SDKs make their exceptions.
Response error_response(const HttpError& error);
/// The 404 for a path under `path_prefix` that no route has.
HttpError unknown_route(std::string_view path);

/// Throws 400 for a feature of Anthropic's service that Tenter lacks.
[[noreturn]] void refuse(std::string_view feature, std::string_view remedy);
/// Does so unless the member `name` is absent, null or an empty list.
void refuse_if_given(const Field& parent, std::string_view name, std::string_view remedy);
/// The `type` of an object, which must be one of `supported`.
std::string type_of(const Field& object, std::initializer_list<std::string_view> supported,
                    std::string_view remedy);

/// Random, unless the request has an `Idempotency-Key`: its repeat then gets the same.
std::string new_id(const Call& call, std::string_view prefix);
std::string timestamp_now();
/// RFC 3339, to the millisecond.
std::optional<WallTime> parse_time(std::string_view text);

/// Has at most `max_characters`.
std::string text_of(const Field& field, std::size_t max_characters);
/// Takes the body's member `name` into `resource`, if it is there. Null clears it.
void patch_text(json::object& resource, const Field& body, std::string_view name,
                std::size_t max_characters);
/// Likewise for `name`, which cannot be cleared; and for `metadata`, where null removes a key.
void patch_name(json::object& resource, const Field& body);
void patch_metadata(json::object& resource, const Field& body);

bool is_archived(const json::object& resource);
/// Throws 400.
void require_unarchived(const json::object& resource);

std::size_t limit_asked(const Call& call, std::size_t usual, std::size_t most);
bool flag_asked(const Call& call, std::string_view name);
bool is_ascending_asked(const Call& call, bool usual);
/// The values of `name` and `name[]`.
std::vector<std::string> list_asked(const Call& call, std::string_view name);

/// The parameters `created_at[gt]`, `[gte]`, `[lt]` and `[lte]`.
class TimeFilter {
 public:
  explicit TimeFilter(const Call& call);

  /// Takes what `iso_timestamp` gives.
  [[nodiscard]] bool admits(std::string_view time) const;

 private:
  std::optional<std::string> after_, from_, before_, until_;
};

/// `next` is empty on the last page.
json::object page_of(json::array data, std::string_view next);
/// Writes a body that may be large off the loop.
Task<Response> large_response(json::object body);

}  // namespace tenter::app::anthropic
