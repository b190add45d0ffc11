#include "server/services/request_body.hpp"

#include <tenter/io/strings.hpp>

#include "assembly/small_pools.hpp"
#include "input/json_file.hpp"

namespace tenter::app {
namespace {

constexpr std::size_t usual_max_bytes = std::size_t{4} << 20U;
constexpr std::size_t max_bytes_with_images = std::size_t{32} << 20U;
constexpr std::size_t max_bytes_parsed_on_loop = 16'384;

/// Found without parsing, since other JSON can take many times its size in memory.
std::size_t bytes_of_images(std::string_view body) {
  constexpr std::string_view key = R"("data")";
  std::size_t bytes = 0;
  for (auto found = body.find(key); found != std::string_view::npos; found = body.find(key)) {
    body.remove_prefix(found + key.size());
    if (trimmed(take_field(body, "\"")) != ":") continue;
    const std::string_view text = take_field(body, "\"");
    // Either of these could end a comment in which the quote stood.
    if (text.find('*') == std::string_view::npos && text.find('\n') == std::string_view::npos)
      bytes += text.size();
  }
  return bytes;
}

json::value parse_body(std::string_view text, std::size_t max_bytes) {
  if (text.size() > max_bytes && text.size() - bytes_of_images(text) > max_bytes) {
    throw HttpError{
        413, fmt::format("apart from images, the body is over {} bytes; send less", max_bytes)};
  }
  json::value body = parse_json(without_bom(text), "the body");
  return body.is_null() ? json::object{} : std::move(body);
}

}  // namespace

Task<json::value> read_json(const Request& request, bool takes_images) {
  const bool is_set = request.max_body_bytes > 0;
  const std::size_t max_bytes = is_set ? request.max_body_bytes : usual_max_bytes;
  const std::size_t max_read = takes_images && !is_set ? max_bytes_with_images : max_bytes;
  const std::string text = co_await request.read_body(max_read);
  const auto parse = [&] { return parse_body(text, max_bytes); };
  if (text.size() <= max_bytes_parsed_on_loop) co_return parse();
  co_return co_await in_small_pool(parse);
}

Task<Images> images_from(std::vector<Field> encoded) {
  if (encoded.size() > max_images_per_message)
    encoded[max_images_per_message].reject("there are over 20 images; send fewer at a time");
  Images images;
  for (const Field& field : encoded) {
    auto decode = [text = field.text()] { return Image::from_base64(text); };
    try {
      // Not in the small pool, whose other work would wait while images are scaled down.
      images.push_back(co_await off_loop(std::move(decode)));
    } catch (const std::invalid_argument& problem) {
      field.reject(problem.what());
    }
  }
  co_return images;
}

}  // namespace tenter::app
