#include "input/json_file.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <set>
#include <vector>

#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "input/usage_error.hpp"

namespace tenter {
namespace {

using boost::system::error_code;

/// A handler for Boost.JSON's parser that stops at a repeated key.
struct KeyChecker {
  static constexpr std::size_t max_object_size = SIZE_MAX;
  static constexpr std::size_t max_array_size = SIZE_MAX;
  static constexpr std::size_t max_key_size = SIZE_MAX;
  static constexpr std::size_t max_string_size = SIZE_MAX;

  bool on_object_begin(error_code& /*error*/) {
    open_objects.emplace_back();
    return true;
  }
  bool on_object_end(std::size_t /*size*/, error_code& /*error*/) {
    open_objects.pop_back();
    return true;
  }
  bool on_key_part(json::string_view part, std::size_t /*size*/, error_code& /*error*/) {
    key += part;
    return true;
  }
  bool on_key(json::string_view part, std::size_t /*size*/, error_code& error) {
    key += part;
    repeated = !open_objects.back().insert(key).second;
    if (repeated) {
      error = json::error::syntax;
    } else {
      key.clear();
    }
    return !repeated;
  }

  static bool on_double(double number, json::string_view /*text*/, error_code& error) {
    if (!std::isfinite(number)) error = json::error::exponent_overflow;
    return std::isfinite(number);
  }

  // NOLINTBEGIN(readability-named-parameter): nothing else is of interest
  static bool on_document_begin(error_code&) { return true; }
  static bool on_document_end(error_code&) { return true; }
  static bool on_array_begin(error_code&) { return true; }
  static bool on_array_end(std::size_t, error_code&) { return true; }
  static bool on_string_part(json::string_view, std::size_t, error_code&) { return true; }
  static bool on_string(json::string_view, std::size_t, error_code&) { return true; }
  static bool on_number_part(json::string_view, error_code&) { return true; }
  static bool on_int64(std::int64_t, json::string_view, error_code&) { return true; }
  static bool on_uint64(std::uint64_t, json::string_view, error_code&) { return true; }
  static bool on_bool(bool, error_code&) { return true; }
  static bool on_null(error_code&) { return true; }
  static bool on_comment_part(json::string_view, error_code&) { return true; }
  static bool on_comment(json::string_view, error_code&) { return true; }
  // NOLINTEND(readability-named-parameter)

  std::vector<std::set<std::string>> open_objects;
  std::string key;
  bool repeated = false;
};

json::parse_options lenient() {
  json::parse_options options;
  options.allow_comments = true;
  options.allow_trailing_commas = true;
  options.max_depth = 64;
  return options;
}

std::string describe_mistake(const std::string& text, const KeyChecker& keys,
                             const error_code& error) {
  if (keys.repeated) return fmt::format("the key \"{}\" appears twice; merge the two", keys.key);
  if (error == json::error::incomplete) return "it ends early; close every quote and bracket";
  if (error == json::error::too_deep) return "it nests more than 64 levels deep; flatten it";
  if (error == json::error::exponent_overflow) return "a number is too large; keep it under 1e308";
  if (to_utf8(text) != text) return "this is not UTF-8; save the file as UTF-8";
  return "this is not valid JSON; check for a missing comma, a bracket too many, quotes that are "
         "not straight double ones, or a lone backslash";
}

/// Nothing but white space and comments, so that a value after it would be the first.
bool is_blank(const std::string& text) {
  error_code has_more;
  std::ignore = json::parse(text + "null", has_more, {}, lenient());
  return !has_more;
}

/// Gives false if `text` is blank, and throws if it has anything but one value.
bool holds_value(std::string_view name, const std::string& text) {
  json::basic_parser<KeyChecker> parser{lenient()};
  error_code error;
  const std::size_t accepted = parser.write_some(false, text.data(), text.size(), error);
  if (!error && accepted == text.size()) return true;
  if (is_blank(text)) return false;
  const std::string_view before{text.data(), std::min(accepted, text.find_last_not_of('\n'))};
  const bool is_one_line = std::ranges::count(text, '\n') == 1;
  throw UsageError{
      fmt::format("{}: {}{}", name,
                  is_one_line ? "" : fmt::format("line {}: ", 1 + std::ranges::count(before, '\n')),
                  describe_mistake(text, parser.handler(), error))};
}

[[noreturn]] void throw_unreadable(std::string_view name) {
  throw UsageError{fmt::format("cannot read {} ({}); check the path and its permissions", name,
                               std::generic_category().message(errno))};
}

}  // namespace

std::string read_text(std::FILE* stream, std::string_view name, std::size_t max_bytes) {
  std::string text;
  std::array<char, 65'536> buffer;
  while (std::feof(stream) == 0) {
    text.append(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), stream));
    if (std::ferror(stream) != 0) throw_unreadable(name);
    if (text.size() > max_bytes) {
      throw UsageError{fmt::format("{} is larger than {} MiB; shorten it", name, max_bytes >> 20U)};
    }
  }
  if (text.find('\0') != std::string::npos) {
    throw UsageError{fmt::format("{} is UTF-16 or binary; save it as UTF-8", name)};
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

std::string read_text_file(const std::filesystem::path& file, std::size_t max_bytes) {
  const auto close = [](std::FILE* open) { std::ignore = std::fclose(open); };
  const std::unique_ptr<std::FILE, decltype(close)> stream{std::fopen(file.c_str(), "rbe")};
  if (!stream) throw_unreadable(file.string());
  return read_text(stream.get(), file.string(), max_bytes);
}

json::value parse_json(std::string_view written, std::string_view name) {
  // The line break ends a comment on the last line.
  const std::string text = std::string{written} + '\n';
  if (!holds_value(name, text)) return nullptr;
  return json::parse(text, {}, lenient());
}

json::value read_json_file(const std::filesystem::path& file, std::size_t max_bytes) {
  return parse_json(read_text_file(file, max_bytes), file.native());
}

}  // namespace tenter
