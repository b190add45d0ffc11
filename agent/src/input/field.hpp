#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/json.hpp>
#include <tenter/io/task.hpp>

#include "input/usage_error.hpp"

namespace tenter {

/// A value in a settings file that knows where it stands, so every complaint names file and key.
class Field {
 public:
  Field(const json::value& value, std::string_view file, std::string key = {})
      : value_{&value}, file_{file}, key_{std::move(key)} {}

  [[noreturn]] void reject(std::string_view complaint) const {
    throw UsageError{fmt::format("{}: {}", place(), complaint)};
  }

  [[nodiscard]] std::string place() const {
    return fmt::format("{}{}{}", file_, key_.empty() ? "" : ": ", key_);
  }

  [[nodiscard]] const json::value& value() const { return *value_; }
  [[nodiscard]] const std::string& key() const { return key_; }

  /// Null counts as absent.
  [[nodiscard]] std::optional<Field> find(std::string_view name) const {
    const json::value* member = object().if_contains(name);
    if (!member || member->is_null()) return std::nullopt;
    return Field{*member, file_, key_of(name)};
  }

  [[nodiscard]] Field at(std::string_view name) const {
    auto member = find(name);
    if (!member) reject(fmt::format("the key \"{}\" is missing; add it", name));
    return std::move(*member);
  }

  /// Rejects a key that is one of `names` in another letter case.
  template <class Names = std::initializer_list<std::string_view>>
  void reject_misspelt(const Names& names) const {
    for (const auto& member : object()) {
      const std::string key = member.key();
      if (std::ranges::count(names, key) > 0) continue;
      for (const std::string_view known : names) {
        if (!boost::iequals(known, key) && !boost::iequals(known, key + 's')) continue;
        Field{member.value(), file_, key_of(member.key())}.reject(
            fmt::format("unknown key; write it as \"{}\"", known));
      }
    }
  }

  void allow_only(std::initializer_list<std::string_view> names) const {
    reject_misspelt(names);
    for (const auto& member : object()) {
      const std::string_view name = member.key();
      if (name == "$schema" || std::ranges::count(names, name) > 0) continue;
      Field{member.value(), file_, key_of(name)}.reject(
          names.size() == 0
              ? "unknown key; this takes none"
              : fmt::format("unknown key; the keys here are {}", fmt::join(names, ", ")));
    }
  }

  [[nodiscard]] const json::object& object() const {
    if (!value_->is_object()) reject("this must be an object, in { }");
    return value_->get_object();
  }

  [[nodiscard]] std::vector<Field> items() const {
    if (!value_->is_array()) reject("this must be a list, in [ ]");
    std::vector<Field> fields;
    for (const json::value& item : value_->get_array()) {
      fields.emplace_back(item, file_, fmt::format("{}[{}]", key_, fields.size()));
    }
    return fields;
  }

  [[nodiscard]] std::string text() const {
    if (!value_->is_string()) reject("this must be a string, in quotes");
    return std::string{value_->get_string()};
  }

  [[nodiscard]] std::vector<std::string> texts() const {
    std::vector<std::string> strings;
    for (const Field& item : items()) strings.push_back(item.text());
    return strings;
  }

  [[nodiscard]] bool flag() const {
    if (!value_->is_bool()) reject("this must be true or false, without quotes");
    return value_->get_bool();
  }

  [[nodiscard]] std::int64_t count() const {
    if (!value_->is_int64() || value_->get_int64() < 1)
      reject("this must be a whole number above 0, without quotes");
    return value_->get_int64();
  }

  [[nodiscard]] double dollars() const {
    const double number = value_->is_number() ? value_->to_number<double>() : -1;
    if (number < 0 || number > 1e9)
      reject("this must be a number of dollars, without quotes or a sign");
    return number;
  }

  [[nodiscard]] Duration seconds() const {
    constexpr double a_week = 7 * 24 * 3600;
    const double number = value_->is_number() ? value_->to_number<double>() : 0;
    if (number <= 0) reject("this must be a number of seconds above 0, without quotes");
    return std::chrono::ceil<Duration>(std::chrono::duration<double>{std::min(number, a_week)});
  }

  /// Runs `use`, and reports its `std::invalid_argument` as a mistake in this field.
  template <class Use>
  auto checked(Use use) const {
    try {
      return use();
    } catch (const std::invalid_argument& error) {
      reject(error.what());
    }
  }

 private:
  [[nodiscard]] std::string key_of(std::string_view name) const {
    return fmt::format("{}{}{}", key_, key_.empty() ? "" : ".", name);
  }

  const json::value* value_;
  std::string_view file_;
  std::string key_;
};

}  // namespace tenter
