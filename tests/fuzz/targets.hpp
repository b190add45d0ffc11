#pragma once

#include <span>
#include <string_view>

// What Tenter parses or decodes itself. A target takes any bytes, and returns unless it has found a
// fault. libFuzzer explores them, and the tests replay `tests/data/fuzz/NAME/`.
namespace tenter::fuzz {

struct Target {
  std::string_view name;
  void (*run)(std::string_view input);
};

std::span<const Target> targets();

}  // namespace tenter::fuzz
