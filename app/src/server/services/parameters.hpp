#pragma once

#include <charconv>

#include "input/field.hpp"
#include "server/services/call.hpp"

// What routes have in common: reading a request, and giving a list.

namespace tenter::app {

/// Rejects any other key.
Field body_of(const Call& call, std::initializer_list<std::string_view> keys);
/// Empty if it was not given.
std::string text_asked(const Call& call, std::string_view name);
PageQuery page_asked(const Call& call);
/// Empty if the request has none.
std::string idempotency_key_of(const Call& call);
TraceContext trace_parent_of(const Call& call);

void require_connected(const Call& call);
/// For a route that uses the session's files.
Task<HostedSession> find_within_reach(const Call& call);

template <class Number>
Number number_in(std::string_view text, std::string_view name) {
  Number number{};
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || rest != text.end() || text.starts_with('-'))
    throw std::invalid_argument{fmt::format("{} must be a whole number", name)};
  return number;
}

template <class Number>
std::optional<Number> number_asked(const Call& call, std::string_view name) {
  const auto given = call.query.find(name);
  if (given == call.query.end()) return std::nullopt;
  return number_in<Number>(given->second, name);
}

/// `names` are in the order of the enumeration.
template <class Enum = std::size_t>
Enum choice_of(std::string_view given, std::string_view key,
               std::initializer_list<std::string_view> names) {
  const auto* found =
      std::ranges::find_if(names, [&](auto name) { return boost::iequals(name, given); });
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  throw std::invalid_argument{fmt::format("{} must be one of {}", key, fmt::join(names, ", "))};
}

template <class Enum>
std::optional<Enum> choice_asked(const Call& call, std::string_view name,
                                 std::initializer_list<std::string_view> names) {
  const auto given = call.query.find(name);
  if (given == call.query.end()) return std::nullopt;
  return choice_of<Enum>(given->second, name, names);
}

template <class Item>
Response list_of(const std::vector<Item>& items, std::string_view next = {}) {
  json::object list;
  json::array& data = list["data"].emplace_array();
  for (const Item& item : items) data.emplace_back(to_json(item));
  if (!next.empty()) list["next"] = next;
  return json_response(list);
}

}  // namespace tenter::app
