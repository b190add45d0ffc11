#include "server/anthropic/protocol.hpp"

#include <ctime>

#include <boost/algorithm/string/split.hpp>
#include <boost/json/serialize.hpp>
#include <re2/re2.h>

#include <tenter/io/random.hpp>
#include <tenter/io/text.hpp>
#include <tenter/io/time_text.hpp>

#include "assembly/small_pools.hpp"
#include "text/digest.hpp"
#include "text/json_text.hpp"

namespace tenter::app::anthropic {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t id_length = 24;
constexpr std::size_t max_name_characters = 256;
constexpr std::size_t max_metadata_keys = 16;
constexpr std::size_t max_key_characters = 64;
constexpr std::size_t max_value_characters = 512;

std::string_view error_type_of(int status) {
  switch (status) {
    case 401:
      return "authentication_error";
    case 403:
      return "permission_error";
    case 404:
      return "not_found_error";
    case 408:
      return "timeout_error";
    case 429:
      return "rate_limit_error";
    case 503:
      return "overloaded_error";
    default:
      return status < 500 ? "invalid_request_error" : "api_error";
  }
}

std::size_t characters_in(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; });
}

/// In the form of `iso_timestamp`, in which times sort as text.
std::optional<std::string> time_asked(const Call& call, std::string_view name) {
  if (!call.query.contains(name)) return std::nullopt;
  if (const auto time = parse_time(text_asked(call, name))) return iso_timestamp(*time);
  throw std::invalid_argument{fmt::format("{} must be a time, such as 2026-01-31T08:05:09Z", name)};
}

}  // namespace

Response error_response(const HttpError& error) {
  json::object cause{{"type", error_type_of(error.status)}, {"message", to_utf8(error.what())}};
  if (!error.code.empty()) cause["details"] = json::object{{"error_code", error.code}};
  Response response = app::error_response(error);
  response.body =
      json_response({{"type", "error"}, {"error", cause}, {"request_id", nullptr}}).body;
  // The SDKs would repeat every 409, 429 and 5xx, and with no key that makes a repeat harmless.
  if (error.retry_after == 0s || error.retry_after > 60s)
    response.headers.emplace_back("X-Should-Retry", "false");
  return response;
}

HttpError unknown_route(std::string_view path) {
  path.remove_prefix(path_prefix.size() - 1);
  return {404,
          fmt::format("Tenter does not support {}; it has agents, environments, sessions with "
                      "their events and resources, and files",
                      preview(path)),
          {},
          "unsupported"};
}

void refuse(std::string_view feature, std::string_view remedy) {
  throw HttpError{
      400, fmt::format("Tenter does not support {}; {}", feature, remedy), {}, "unsupported"};
}

void refuse_if_given(const Field& parent, std::string_view name, std::string_view remedy) {
  const auto given = parent.find(name);
  if (given && given->value() != json::array{}) refuse(given->key(), remedy);
}

std::string type_of(const Field& object, std::initializer_list<std::string_view> supported,
                    std::string_view remedy) {
  std::string type = object.at("type").text();
  if (std::ranges::count(supported, type) == 0)
    refuse(fmt::format("the type \"{}\" in {}", preview(type), object.key()), remedy);
  return type;
}

std::string new_id(const Call& call, std::string_view prefix) {
  const std::string key = idempotency_key_of(call);
  if (key.empty()) return fmt::format("{}_{}", prefix, random_id(id_length));
  const std::string digest =
      sha256({call.key->tenant, "\n", call.id, "\n", key, "\n", json::serialize(call.body)});
  return fmt::format("{}_{}", prefix, digest.substr(0, id_length));
}

std::string timestamp_now() {
  return iso_timestamp(std::chrono::system_clock::now());
}

std::optional<WallTime> parse_time(std::string_view text) {
  static const RE2 form{R"((\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[+-]\d\d:\d\d))"};
  std::string whole;
  std::string fraction;
  std::string zone;
  std::tm parts{};
  if (!RE2::FullMatch(std::string{text}, form, &whole, &fraction, &zone) ||
      !::strptime((whole + zone).c_str(), "%Y-%m-%dT%T%z", &parts))
    return std::nullopt;
  const std::time_t offset = parts.tm_gmtoff;
  const auto seconds = std::clamp<std::time_t>(::timegm(&parts) - offset, 0, UINT32_MAX);
  fraction.resize(3, '0');
  return std::chrono::system_clock::from_time_t(seconds) + std::stoi(fraction) * 1ms;
}

std::string text_of(const Field& field, std::size_t max_characters) {
  std::string text = field.text();
  if (characters_in(text) > max_characters)
    field.reject(fmt::format("this is over {} characters; shorten it", max_characters));
  return text;
}

void patch_text(json::object& resource, const Field& body, std::string_view name,
                std::size_t max_characters) {
  json::value& value = resource[name];
  if (body.object().contains(name)) value = nullptr;
  if (const auto given = body.find(name)) value = text_of(*given, max_characters);
}

void patch_name(json::object& resource, const Field& body) {
  if (resource.contains("name") && !body.find("name")) return;
  const std::string name = text_of(body.at("name"), max_name_characters);
  if (name.empty()) body.at("name").reject("this is empty; give a name");
  resource["name"] = name;
}

void patch_metadata(json::object& resource, const Field& body) {
  json::object& metadata = resource.emplace("metadata", json::object{}).first->value().as_object();
  const auto given = body.find("metadata");
  if (!given) return;
  for (const auto& member : given->object()) {
    if (characters_in(member.key()) > max_key_characters)
      given->reject("a key is over 64 characters; shorten it");
    if (member.key().starts_with("tenter."))
      given->reject("keys that start with tenter. are reserved");
    if (const auto value = given->find(member.key())) {
      metadata[member.key()] = text_of(*value, max_value_characters);
    } else {
      metadata.erase(member.key());
    }
  }
  if (metadata.size() > max_metadata_keys) given->reject("that makes over 16 keys; remove some");
}

bool is_archived(const json::object& resource) {
  return !string_in(resource, "archived_at").empty();
}

void require_unarchived(const json::object& resource) {
  if (!is_archived(resource)) return;
  const std::string_view type = string_in(resource, "type");
  throw HttpError{400,
                  fmt::format("the {} is archived, and can only be read; create another", type),
                  {},
                  type == "environment" ? "environment_archived" : ""};
}

std::size_t limit_asked(const Call& call, std::size_t usual, std::size_t most) {
  const std::size_t limit = number_asked<std::size_t>(call, "limit").value_or(usual);
  if (limit < 1 || limit > most)
    throw std::invalid_argument{fmt::format("limit must be from 1 to {}", most)};
  return limit;
}

bool flag_asked(const Call& call, std::string_view name) {
  return call.query.contains(name) &&
         choice_of(text_asked(call, name), name, {"false", "true"}) == 1;
}

bool is_ascending_asked(const Call& call, bool usual) {
  if (!call.query.contains("order")) return usual;
  return choice_of(text_asked(call, "order"), "order", {"asc", "desc"}) == 0;
}

std::vector<std::string> list_asked(const Call& call, std::string_view name) {
  const std::string joined =
      text_asked(call, name) + ',' + text_asked(call, fmt::format("{}[]", name));
  std::vector<std::string> values;
  boost::split(values, joined, [](char c) { return c == ','; });
  std::erase(values, "");
  return values;
}

TimeFilter::TimeFilter(const Call& call)
    : after_{time_asked(call, "created_at[gt]")},
      from_{time_asked(call, "created_at[gte]")},
      before_{time_asked(call, "created_at[lt]")},
      until_{time_asked(call, "created_at[lte]")} {}

bool TimeFilter::admits(std::string_view time) const {
  return (!after_ || time > *after_) && (!from_ || time >= *from_) &&
         (!before_ || time < *before_) && (!until_ || time <= *until_);
}

json::object page_of(json::array data, std::string_view next) {
  json::object page{{"next_page", nullptr}};
  page["data"] = std::move(data);
  if (!next.empty()) page["next_page"] = next;
  return page;
}

Task<Response> large_response(json::object body) {
  co_return co_await in_small_pool([&] { return json_response(std::move(body)); });
}

}  // namespace tenter::app::anthropic
