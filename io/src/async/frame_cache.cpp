#include "async/frame_cache.hpp"

#include <array>
#include <new>

#include <tenter/io/task.hpp>

namespace tenter {

namespace {

using Blocks = asio::detail::thread_info_base;

constexpr std::size_t size_step = 8;
constexpr std::size_t max_cached_size = 4096;
#ifdef BOOST_ASIO_DISABLE_AWAITABLE_FRAME_RECYCLING
constexpr std::size_t max_cached_bytes = 0;
#else
constexpr std::size_t max_cached_bytes = std::size_t{128} << 10U;
#endif

struct Spare {
  Spare* next;
};

/// It has no destructor, so a frame can still be freed while its thread ends.
struct Cache {
  std::array<Spare*, max_cached_size / size_step + 1> by_size;
  /// How many more bytes it takes; none before it is opened, and after it is closed.
  std::size_t room;
  bool was_opened;
};

constinit thread_local Cache cache{};

bool is_cacheable(std::size_t size) {
  return size <= max_cached_size && size % size_step == 0;
}

void release(void* block, std::size_t size) {
  Blocks::deallocate(Blocks::awaitable_frame_tag{}, nullptr, block, size);
}

void empty_cache() {
  for (std::size_t i = 0; i < cache.by_size.size(); ++i) {
    while (Spare* spare = cache.by_size[i]) {
      cache.by_size[i] = spare->next;
      release(spare, i * size_step);
    }
  }
}

struct CacheCloser {
  ~CacheCloser() {
    empty_cache();
    cache.room = 0;
  }
};

}  // namespace

template <int Size>
void detail::asio_recycling_allocator_cache_size_must_match_tenters_build() {}
template void detail::asio_recycling_allocator_cache_size_must_match_tenters_build<
    BOOST_ASIO_RECYCLING_ALLOCATOR_CACHE_SIZE>();

void* allocate_frame(std::size_t size) {
  if (Spare* spare = is_cacheable(size) ? cache.by_size[size / size_step] : nullptr) {
    cache.by_size[size / size_step] = spare->next;
    cache.room += size;
    return spare;
  }
  if (!std::exchange(cache.was_opened, true)) {
    thread_local const CacheCloser closer;
    cache.room = max_cached_bytes;
  }
  return Blocks::allocate(Blocks::awaitable_frame_tag{}, nullptr, size);
}

void free_frame(void* frame, std::size_t size) noexcept {
  if (!is_cacheable(size) || cache.room == 0) return release(frame, size);
  // A burst of one size must not keep the others out for good.
  if (size >= cache.room) {
    empty_cache();
    cache.room = max_cached_bytes;
  }
  cache.room -= size;
  Spare*& first = cache.by_size[size / size_step];
  first = new (frame) Spare{first};
}

}  // namespace tenter
