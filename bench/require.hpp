#pragma once

#include <stdexcept>

namespace bench {

inline void require(bool condition, const char* otherwise) {
  if (!condition) throw std::runtime_error{otherwise};
}

}  // namespace bench
