#pragma once

#include <array>
#include <cstdio>
#include <new>

#include <boost/json/stream_parser.hpp>
#include <fmt/format.h>

#include <tenter/io/json.hpp>

#include "program/exit_code.hpp"

namespace tenter::app {

/// Gives out only so much memory in all. A JSON value can take twenty times the size of its text.
class LimitedMemory final : public json::memory_resource {
 public:
  explicit LimitedMemory(std::size_t bytes) : left_{bytes} {}

 protected:
  void* do_allocate(std::size_t bytes, std::size_t /*alignment*/) override {
    if (bytes + overhead > left_) throw std::bad_alloc{};
    left_ -= bytes + overhead;
    return ::operator new(bytes);
  }
  void do_deallocate(void* block, std::size_t bytes, std::size_t /*alignment*/) override {
    left_ += bytes + overhead;
    ::operator delete(block);
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

 private:
  static constexpr std::size_t overhead = 32;

  std::size_t left_;
};

/// Reads an agent's event from stdin, in bounded memory. Throws `UsageError`.
inline json::value read_hook_event() {
  constexpr std::size_t max_bytes = std::size_t{64} << 20U;
  constexpr std::size_t max_memory = std::size_t{168} << 20U;
  const json::storage_ptr memory = json::make_shared_resource<LimitedMemory>(max_memory);
  json::parse_options options;
  options.allow_comments = true;
  options.allow_trailing_commas = true;
  options.max_depth = 64;
  json::stream_parser parser{memory, options};
  parser.reset(memory);

  boost::system::error_code error;
  std::array<char, 65'536> buffer;
  try {
    for (std::size_t total = 0; !error && std::feof(stdin) == 0 && std::ferror(stdin) == 0;) {
      std::string_view part{buffer.data(), std::fread(buffer.data(), 1, buffer.size(), stdin)};
      if (total == 0 && part.starts_with("\xEF\xBB\xBF")) part.remove_prefix(3);
      total += part.size();
      if (total > max_bytes) throw UsageError{"stdin is larger than 64 MiB; make a smaller call"};
      parser.write(part.data(), part.size(), error);
    }
    if (!error) parser.finish(error);
  } catch (const std::bad_alloc&) {
    throw UsageError{"stdin holds too many JSON values to be checked; make a smaller call"};
  }
  if (!error) return parser.release();
  throw UsageError{fmt::format(
      "stdin is not one JSON value in UTF-8, at most 64 levels deep ({}); send the agent's event",
      error.message())};
}

/// An agent that cannot write all of its event may take the hook for broken, and run the call.
inline void discard_rest_of_event() {
  constexpr int max_reads = 16'384;
  std::array<char, 65'536> buffer;
  for (int reads = 0; reads < max_reads && std::feof(stdin) == 0 && std::ferror(stdin) == 0;
       ++reads)
    std::ignore = std::fread(buffer.data(), 1, buffer.size(), stdin);
}

}  // namespace tenter::app
