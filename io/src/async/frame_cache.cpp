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
constexpr std::size_t spares_of_a_size = 0;
#else
constexpr std::size_t spares_of_a_size = 4;
#endif

struct Spare {
  Spare* next;
  /// The length of the list that it starts.
  std::size_t count;
};

/// It has no destructor, so a frame can still be freed while its thread ends.
struct Cache {
  std::array<Spare*, max_cached_size / size_step + 1> by_size;
  /// How many of one size it takes; none before it is opened, and after it is closed.
  std::size_t capacity;
  bool was_opened;
};

constinit thread_local Cache cache{};

bool is_cacheable(std::size_t size) {
  return size >= sizeof(Spare) && size <= max_cached_size && size % size_step == 0;
}

void release(void* block, std::size_t size) {
  Blocks::deallocate(Blocks::awaitable_frame_tag{}, nullptr, block, size);
}

struct CacheCloser {
  ~CacheCloser() {
    cache.capacity = 0;
    for (std::size_t i = 0; i < cache.by_size.size(); ++i) {
      while (Spare* spare = cache.by_size[i]) {
        cache.by_size[i] = spare->next;
        release(spare, i * size_step);
      }
    }
  }
};

}  // namespace

template <int Size>
void detail::asio_recycling_allocator_cache_size_must_match_tenters_build() {}
template void detail::asio_recycling_allocator_cache_size_must_match_tenters_build<
    BOOST_ASIO_RECYCLING_ALLOCATOR_CACHE_SIZE>();

void* allocate_frame(std::size_t size) {
  if (is_cacheable(size)) {
    if (Spare*& first = cache.by_size[size / size_step]) return std::exchange(first, first->next);
  }
  if (!std::exchange(cache.was_opened, true)) {
    thread_local const CacheCloser closer;
    cache.capacity = spares_of_a_size;
  }
  return Blocks::allocate(Blocks::awaitable_frame_tag{}, nullptr, size);
}

void free_frame(void* frame, std::size_t size) noexcept {
  if (!is_cacheable(size)) return release(frame, size);
  Spare*& first = cache.by_size[size / size_step];
  const std::size_t count = first ? first->count : 0;
  if (count >= cache.capacity) return release(frame, size);
  first = new (frame) Spare{first, count + 1};
}

}  // namespace tenter
