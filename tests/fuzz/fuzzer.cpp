// libFuzzer's entry. TENTER_FUZZ_TARGET names the target.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include <spdlog/spdlog.h>

#include "fuzz/targets.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tenter::fuzz;
  static const Target target = [] {
    const char* name = std::getenv("TENTER_FUZZ_TARGET");
    const auto found = std::ranges::find(targets(), name ? name : "", &Target::name);
    if (found == targets().end())
      throw std::invalid_argument{"set TENTER_FUZZ_TARGET to a folder's name in tests/data/fuzz"};
    spdlog::set_level(spdlog::level::off);
    return *found;
  }();
  target.run({reinterpret_cast<const char*>(data), size});
  return 0;
}
