#include "postgres/libpq.hpp"

#include <dlfcn.h>

#include <fmt/format.h>

#include <tenter/journal/journal.hpp>

namespace tenter::postgres {

void* libpq_symbol(const char* name) {
  static void* const library = ::dlopen("libpq.so.5", RTLD_NOW | RTLD_LOCAL);
  if (void* symbol = library ? ::dlsym(library, name) : nullptr) return symbol;
  throw JournalError{
      JournalError::Kind::unusable,
      fmt::format("PostgreSQL's client library {}; install libpq5, version 14 or later",
                  library ? "is too old" : "cannot be loaded")};
}

}  // namespace tenter::postgres
