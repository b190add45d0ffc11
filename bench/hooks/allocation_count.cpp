#include "allocation_count.hpp"

#include <cstddef>

namespace {

thread_local std::uint64_t count = 0;

}  // namespace

std::uint64_t allocation_count() {
  return count;
}

// glibc lets a program replace its allocator, and exports its own under these names.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl*)
extern "C" {
void* __libc_malloc(std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

void* malloc(std::size_t size) {
  ++count;
  return __libc_malloc(size);
}

void* aligned_alloc(std::size_t alignment, std::size_t size) {
  ++count;
  return __libc_memalign(alignment, size);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl*)
