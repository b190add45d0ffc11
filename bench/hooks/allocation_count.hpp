#pragma once

#include <cstdint>

/// How often this thread has asked the C library for memory. Asio calls `aligned_alloc` directly,
/// so counting `operator new` would miss its coroutine frames.
std::uint64_t allocation_count();
