#pragma once

#include <cstddef>

#include <boost/asio/awaitable.hpp>

// Asio keeps two spare coroutine frames for each thread, and a step nests far deeper. The macro
// that raises that number changes Asio's layout for the whole program. So Tenter's own sources,
// and no others, take their frames from a second cache, through the precompiled header.
//
// Asio's functions still make and free each block, and a block is reused only for its very size.
// So it does not matter which cache a frame came from, or goes back to.

namespace tenter {

void* allocate_frame(std::size_t size);
void free_frame(void* frame, std::size_t size) noexcept;

/// The same cache, for `std::allocate_shared` of what lives as briefly as a frame.
template <class T>
struct FrameAllocator {
  using value_type = T;

  FrameAllocator() = default;
  template <class Other>
  FrameAllocator(const FrameAllocator<Other>& /*other*/) {}

  T* allocate(std::size_t count) { return static_cast<T*>(allocate_frame(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) { free_frame(block, count * sizeof(T)); }
  friend bool operator==(FrameAllocator, FrameAllocator) = default;
};

}  // namespace tenter

#ifndef BOOST_ASIO_DISABLE_AWAITABLE_FRAME_RECYCLING
namespace boost::asio::detail {

// Always inlined, so that no symbol can take the place of Asio's own in the rest of the program.
template <>
[[gnu::always_inline]] inline void* awaitable_frame_base<any_io_executor>::operator new(
    std::size_t size) {
  return tenter::allocate_frame(size);
}

template <>
[[gnu::always_inline]] inline void awaitable_frame_base<any_io_executor>::operator delete(
    void* pointer, std::size_t size) {
  tenter::free_frame(pointer, size);
}

}  // namespace boost::asio::detail
#endif
