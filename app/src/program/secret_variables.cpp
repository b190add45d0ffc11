#include "program/secret_variables.hpp"

#include <cstdlib>
#include <cstring>
#include <string>

namespace tenter::app {

void hide_from_proc(const char* variable) {
  char* original = std::getenv(variable);
  if (!original) return;
  const std::string value = original;
  if (::setenv(variable, value.c_str(), 1) == 0 && std::getenv(variable) != original) {
    std::memset(original, 0, value.size());
  }
}

}  // namespace tenter::app
