#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include <boost/container/small_vector.hpp>

#include <tenter/io/json.hpp>

namespace tenter {

/// One value of a `FlatJson`, followed by all that it contains.
struct JsonNode {
  struct Object {};
  struct Array {};

  std::string_view key;
  std::variant<std::nullptr_t, Object, Array, std::string_view, bool, std::int64_t, std::uint64_t,
               double>
      value;
  /// This node and its descendants.
  std::size_t extent = 1;
};

/// A value in a `FlatJson`, or an absent one. It reads leniently, for JSON from outside: what has
/// the wrong type counts as empty.
class JsonView {
 public:
  class Iterator {
   public:
    explicit Iterator(const JsonNode* node) : node_{node} {}
    JsonView operator*() const { return JsonView{node_}; }
    void operator++() { node_ += node_->extent; }
    friend bool operator==(Iterator, Iterator) = default;

   private:
    const JsonNode* node_;
  };

  JsonView() = default;
  explicit JsonView(const JsonNode* node) : node_{node} {}

  [[nodiscard]] bool exists() const { return node_ != nullptr; }
  [[nodiscard]] bool is_object() const { return as<JsonNode::Object>() != nullptr; }
  [[nodiscard]] bool is_array() const { return as<JsonNode::Array>() != nullptr; }
  [[nodiscard]] bool is_string() const { return as<std::string_view>() != nullptr; }

  /// The last member of that name, as in `json::parse`.
  JsonView operator[](std::string_view key) const {
    JsonView found;
    if (!is_object()) return found;
    for (const JsonNode* member = node_ + 1; member != past(); member += member->extent) {
      if (member->key == key) found.node_ = member;
    }
    return found;
  }

  /// An array's elements.
  [[nodiscard]] Iterator begin() const { return is_array() ? Iterator{node_ + 1} : end(); }
  [[nodiscard]] Iterator end() const { return Iterator{node_ ? past() : nullptr}; }
  [[nodiscard]] JsonView front() const { return begin() == end() ? JsonView{} : *begin(); }

  [[nodiscard]] std::string_view text() const {
    return is_string() ? *as<std::string_view>() : std::string_view{};
  }

  [[nodiscard]] std::optional<std::int64_t> integer() const;

  /// A copy to keep.
  [[nodiscard]] json::object to_object() const;

 private:
  template <class T>
  [[nodiscard]] const T* as() const {
    return node_ ? std::get_if<T>(&node_->value) : nullptr;
  }

  [[nodiscard]] const JsonNode* past() const { return node_ + node_->extent; }
  [[nodiscard]] json::value to_value() const;

  const JsonNode* node_ = nullptr;
};

/// A parsed text as one array of nodes, for reading a few values at under half a DOM's cost. It
/// refers to `text`, and a small one does not touch the heap unless a string has escapes.
class FlatJson {
 public:
  /// A value takes two bytes of text and 48 of memory, so the text's size is no bound.
  static constexpr std::size_t max_values = std::size_t{1} << 18U;

  explicit FlatJson(std::string_view text);
  FlatJson(const FlatJson&) = delete;
  FlatJson& operator=(const FlatJson&) = delete;
  ~FlatJson() = default;

  /// Absent unless `text` is exactly one value, within `max_json_depth` and `max_values`.
  [[nodiscard]] JsonView root() const { return is_whole_ ? JsonView{nodes_.data()} : JsonView{}; }
  /// How many were read, also of a text that has no `root`.
  [[nodiscard]] std::size_t values() const { return nodes_.size(); }
  [[nodiscard]] bool is_too_large() const { return values() > max_values; }

 private:
  class Builder;

  boost::container::small_vector<JsonNode, 32> nodes_;
  std::string unescaped_;
  bool is_whole_ = false;
};

inline bool is_json_object(std::string_view text) {
  return FlatJson{text}.root().is_object();
}

}  // namespace tenter
