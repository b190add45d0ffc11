#include "changes/held_result.hpp"

#include <boost/json/value_to.hpp>

#include "records/record_codec.hpp"

namespace tenter {

std::string encode_held(const HeldResult& held) {
  const CallResult& result = held.result;
  json::object fields{{"failed", result.outcome != Outcome::ok},
                      {"text", result.text},
                      {"ns", result.duration / std::chrono::nanoseconds{1}},
                      {"timed_out", result.details.timed_out},
                      {"truncated", result.details.truncated},
                      {"replaced_file", result.details.replaced_file},
                      {"note", result.details.note},
                      {"reasons", held.reasons},
                      {"rejected", json::array(held.rejected.begin(), held.rejected.end())}};
  if (result.details.exit_code) fields["exit_code"] = *result.details.exit_code;
  if (!result.images.empty()) fields["images"] = encode_images(result.images);
  return json::serialize(fields);
}

HeldResult decode_held(std::string_view text) {
  json::parse_options options;
  options.allow_invalid_utf8 = true;  // A path is any bytes.
  const json::value fields = json::parse(text, {}, options);
  const auto string = [&](const char* key) { return std::string{fields.at(key).as_string()}; };
  const auto flag = [&](const char* key) { return fields.at(key).as_bool(); };
  HeldResult held{
      {.outcome = flag("failed") ? Outcome::error : Outcome::ok,
       .text = string("text"),
       .duration = std::chrono::nanoseconds{fields.at("ns").as_int64()},
       .details =
           {{}, flag("timed_out"), flag("truncated"), flag("replaced_file"), string("note")}},
      string("reasons"),
      json::value_to<std::vector<std::string>>(fields.at("rejected"))};
  if (const json::value* code = fields.as_object().if_contains("exit_code"))
    held.result.details.exit_code = code->to_number<int>();
  if (fields.as_object().contains("images")) held.result.images = decode_images(string("images"));
  return held;
}

}  // namespace tenter
