#pragma once

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

namespace tenter::app {

enum class ArchiveLibrary { libarchive, zlib };

/// Throws 503 if the library is not installed. Blocks.
void* archive_symbol(ArchiveLibrary library, const char* name);

template <ArchiveLibrary Library, class Function, auto Name>
Function* archive_function() {
  static auto* const function = reinterpret_cast<Function*>(archive_symbol(Library, Name()));
  return function;
}

}  // namespace tenter::app

/// These are loaded on first use. Linked, libarchive and its XML and ICU libraries would slow every
/// start of `tenter hook`.
#define TENTER_ARCHIVE(name) TENTER_LOADED(libarchive, archive_##name)
#define TENTER_GZ(name) TENTER_LOADED(zlib, gz##name)
#define TENTER_LOADED(library, name)                                                         \
  (::tenter::app::archive_function<::tenter::app::ArchiveLibrary::library, decltype(::name), \
                                   [] { return #name; }>())
