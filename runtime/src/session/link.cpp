#include "session/link.hpp"

#include <spdlog/spdlog.h>

#include <tenter/io/text.hpp>

#include "async/blocking.hpp"
#include "posix/folders.hpp"
#include "session/transcript.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_note_bytes = std::size_t{1} << 20U;

}  // namespace

Task<> Link::write_transcript(std::filesystem::path file) {
  const Semaphore::Permit turn = co_await writing_.acquire();
  const bool continues = file == file_;
  if (!history || (continues && written_ == history->size())) co_return;

  const std::size_t first = continues ? written_ : 0;
  const std::vector fresh(history->begin() + static_cast<std::ptrdiff_t>(first), history->end());
  file_.clear();  // After a failure it is written anew.
  co_await blocking([&] {
    const std::string rows = transcript_rows(*this, first, fresh);
    std::string_view unwritten = rows;
    open_private_file(file, continues ? O_APPEND : O_TRUNC).write_all(unwritten);
  });
  file_ = std::move(file);
  written_ = first + fresh.size();
}

void Link::tell_model(std::string_view text) {
  if (notes.size() + text.size() <= max_note_bytes) {
    append_line(notes, to_utf8(std::string{text}));
  } else {
    spdlog::warn("hooks have over 1 MiB of context for one step, so some is dropped; add less");
  }
}

}  // namespace tenter
