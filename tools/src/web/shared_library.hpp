#pragma once

#include <dlfcn.h>

#include <stdexcept>

#include <fmt/format.h>

namespace tenter {

/// A function of a library that is loaded on first use. Linked, libxml2 and its ICU would slow
/// every start of `tenter hook`. Throws `std::runtime_error`. Blocks.
template <class Function>
Function* library_function(const char* file, const char* name) {
  void* library = ::dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (void* symbol = library ? ::dlsym(library, name) : nullptr)
    return reinterpret_cast<Function*>(symbol);
  throw std::runtime_error{fmt::format("Tenter cannot load {}; ask the user to install it", file)};
}

}  // namespace tenter

#define TENTER_LIBRARY_FUNCTION(file, name) \
  (::tenter::library_function<decltype(::name)>(file, #name))
