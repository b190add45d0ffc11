#include "text/json_view.hpp"

#include <array>

#include <boost/json/basic_parser_impl.hpp>

#include "text/json_text.hpp"
#include "text/slices.hpp"

namespace tenter {

/// The handler of a `json::basic_parser`.
class FlatJson::Builder {
 public:
  using Error = boost::system::error_code;

  static constexpr std::size_t max_object_size = SIZE_MAX;
  static constexpr std::size_t max_array_size = SIZE_MAX;
  static constexpr std::size_t max_key_size = SIZE_MAX;
  static constexpr std::size_t max_string_size = SIZE_MAX;

  Builder(FlatJson& target, std::string_view text) : target_{target}, text_{text} {}

  // clang-format off
  bool on_object_begin(Error& /*error*/) { return open(JsonNode::Object{}); }
  bool on_array_begin(Error& /*error*/) { return open(JsonNode::Array{}); }
  bool on_object_end(std::size_t /*size*/, Error& /*error*/) { return close(); }
  bool on_array_end(std::size_t /*size*/, Error& /*error*/) { return close(); }
  bool on_key_part(json::string_view part, std::size_t /*size*/, Error& /*error*/) { return keep(part); }
  bool on_string_part(json::string_view part, std::size_t /*size*/, Error& /*error*/) { return keep(part); }
  bool on_key(json::string_view last, std::size_t size, Error& /*error*/) { key_ = whole(last, size); return true; }
  bool on_string(json::string_view last, std::size_t size, Error& /*error*/) { return add(whole(last, size)); }
  bool on_int64(std::int64_t number, json::string_view /*text*/, Error& /*error*/) { return add(number); }
  bool on_uint64(std::uint64_t number, json::string_view /*text*/, Error& /*error*/) { return add(number); }
  bool on_double(double number, json::string_view /*text*/, Error& /*error*/) { return add(number); }
  bool on_bool(bool flag, Error& /*error*/) { return add(flag); }
  bool on_null(Error& /*error*/) { return add(nullptr); }
  static bool on_document_begin(Error& /*error*/) { return true; }
  static bool on_document_end(Error& /*error*/) { return true; }
  static bool on_number_part(json::string_view /*text*/, Error& /*error*/) { return true; }
  static bool on_comment_part(json::string_view /*text*/, Error& /*error*/) { return true; }
  static bool on_comment(json::string_view /*text*/, Error& /*error*/) { return true; }
  // clang-format on

 private:
  bool add(auto value) {
    target_.nodes_.push_back({key_, value});
    return !target_.is_too_large();
  }

  bool open(auto kind) {
    open_.at(depth_++) = target_.nodes_.size();
    return add(kind);
  }

  bool close() {
    const std::size_t start = open_.at(--depth_);
    target_.nodes_[start].extent = target_.nodes_.size() - start;
    return true;
  }

  bool keep(std::string_view part) {
    // Unescaping only shortens, so this is the one allocation and the views stay valid.
    if (target_.unescaped_.empty()) target_.unescaped_.reserve(text_.size());
    target_.unescaped_ += part;
    return true;
  }

  /// The string of `size` bytes that ends in `last`.
  std::string_view whole(std::string_view last, std::size_t size) {
    return last.size() == size && lies_within(text_, last) ? last : joined(last, size);
  }

  [[gnu::noinline]] std::string_view joined(std::string_view last, std::size_t size) {
    keep(last);
    return std::string_view{target_.unescaped_}.substr(target_.unescaped_.size() - size);
  }

  FlatJson& target_;
  std::string_view text_;
  std::string_view key_;
  std::array<std::size_t, max_json_depth> open_;
  std::size_t depth_ = 0;
};

FlatJson::FlatJson(std::string_view text) {
  json::parse_options options;
  options.max_depth = max_json_depth;
  json::basic_parser<Builder> parser{options, *this, text};
  boost::system::error_code error;
  is_whole_ = parser.write_some(false, text.data(), text.size(), error) == text.size() && !error &&
              !is_too_large();
}

std::optional<std::int64_t> JsonView::integer() const {
  if (const auto* exact = as<std::int64_t>()) return *exact;
  if (!as<double>()) return std::nullopt;
  boost::system::error_code inexact;
  const auto number = to_value().to_number<std::int64_t>(inexact);
  return inexact ? std::nullopt : std::optional{number};
}

json::object JsonView::to_object() const {
  json::object object;
  if (!is_object()) return object;
  std::size_t members = 0;
  for (const JsonNode* member = node_ + 1; member != past(); member += member->extent) ++members;
  object.reserve(members);
  for (const JsonNode* member = node_ + 1; member != past(); member += member->extent)
    object.insert_or_assign(member->key, JsonView{member}.to_value());
  return object;
}

json::value JsonView::to_value() const {
  return std::visit(
      [this]<class T>(const T& value) -> json::value {
        if constexpr (std::same_as<T, JsonNode::Object>) {
          return to_object();
        } else if constexpr (std::same_as<T, JsonNode::Array>) {
          json::array array;
          for (const JsonView element : *this) array.push_back(element.to_value());
          return array;
        } else {
          return json::value(value);
        }
      },
      node_->value);
}

}  // namespace tenter
