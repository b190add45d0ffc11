#pragma once

#include <algorithm>
#include <deque>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/this_coro.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

// Never called. They have the templates that nearly every file needs instantiated once, here.
namespace tenter::precompiled {

template <class T>
boost::asio::awaitable<T> give(T value) {
  co_return value;
}

inline boost::asio::awaitable<void> use_coroutines() {
  co_await give(std::string{});
  co_await give(true);
  co_await boost::asio::this_coro::cancellation_state;
  co_await boost::asio::this_coro::executor;
}

template <class T>
void use_containers(const T& value) {
  std::vector<T> list{value};
  list.push_back(value);
  list.push_back(T{value});
  list = std::vector<T>{list};
  std::set<T>{value}.insert(value);
  std::optional<T>{value} = value;
}

inline std::string use_text(const std::string& text, std::string_view view) {
  use_containers(text);
  use_containers(view);
  use_containers(std::filesystem::path{text});
  std::map<std::string, std::string>{}[text] = boost::to_lower_copy(text);
  return fmt::format("{}{}{}{}{}{}{}", text, view, "", 0, std::int64_t{}, text.size(),
                     fmt::join(std::vector{text}, ""));
}

}  // namespace tenter::precompiled
