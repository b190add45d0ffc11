#include "server/files/archive_libraries.hpp"

#include <dlfcn.h>

#include "server/http/message.hpp"

namespace tenter::app {

void* archive_symbol(ArchiveLibrary library, const char* name) {
  const char* file = library == ArchiveLibrary::zlib ? "libz.so.1" : "libarchive.so.13";
  void* loaded = ::dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (void* symbol = loaded ? ::dlsym(loaded, name) : nullptr) return symbol;
  throw HttpError{503,
                  "this server cannot load libarchive; have the operator install libarchive13"};
}

}  // namespace tenter::app
