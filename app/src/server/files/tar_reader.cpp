#include "server/files/tar_reader.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <tenter/io/files.hpp>
#include <tenter/io/text.hpp>

#include "server/files/archive_libraries.hpp"
#include "server/http/message.hpp"

namespace tenter::app {
namespace {

constexpr unsigned block_bytes = 65'536;
constexpr std::int64_t end_mark_bytes = 512;

std::string text_of(const char* text) {
  return text ? text : "";
}

[[noreturn]] void reject(std::string_view why) {
  throw std::invalid_argument{fmt::format(
      "the body is not a whole tar archive, plain or gzipped ({}); pack it again", preview(why))};
}

TarEntry entry_of(archive_entry* header) {
  const char* original = TENTER_ARCHIVE(entry_hardlink)(header);
  // A file's time is kept as 64 bits of nanoseconds, in which 0 stands for none.
  const timespec modified{std::clamp<time_t>(TENTER_ARCHIVE(entry_mtime)(header), 1, UINT32_MAX),
                          std::clamp(TENTER_ARCHIVE(entry_mtime_nsec)(header), 0L, 999'999'999L)};
  return {.path = text_of(TENTER_ARCHIVE(entry_pathname)(header)),
          .mode = TENTER_ARCHIVE(entry_mode)(header),
          .size = static_cast<std::uint64_t>(TENTER_ARCHIVE(entry_size)(header)),
          .modified = nanoseconds_of(modified),
          .target = text_of(original ? original : TENTER_ARCHIVE(entry_symlink)(header)),
          .is_hard_link = original != nullptr};
}

}  // namespace

TarReader::TarReader(const std::filesystem::path& file, std::uint64_t max_bytes)
    : max_bytes_{max_bytes},
      block_(block_bytes),
      gzip_{nullptr, TENTER_GZ(close)},
      tar_{TENTER_ARCHIVE(read_new)(), TENTER_ARCHIVE(read_free)} {
  gzip_.reset(TENTER_GZ(open)(file.c_str(), "rbe"));
  if (!gzip_ || !tar_) throw_errno(file.string());
  const auto read = [](archive* /*tar*/, void* self, const void** block) -> la_ssize_t {
    auto& reader = *static_cast<TarReader*>(self);
    *block = reader.block_.data();
    return reader.inflate();
  };
  TENTER_ARCHIVE(read_support_format_tar)(tar_.get());
  if (TENTER_ARCHIVE(read_open)(tar_.get(), this, nullptr, read, nullptr) != ARCHIVE_OK) fail();
}

std::optional<TarEntry> TarReader::next() {
  archive_entry* header = nullptr;
  const int result = TENTER_ARCHIVE(read_next_header)(tar_.get(), &header);
  if (result == ARCHIVE_EOF) {
    require_whole();
    return std::nullopt;
  }
  // A name that does not fit the C locale keeps its bytes, which is what a file system wants.
  const bool is_about_locale =
      result == ARCHIVE_WARN &&
      text_of(TENTER_ARCHIVE(error_string)(tar_.get())).ends_with("to current locale.");
  if (result != ARCHIVE_OK && !is_about_locale) fail();
  return entry_of(header);
}

std::string_view TarReader::read_some(std::span<char> buffer) {
  const auto count = TENTER_ARCHIVE(read_data)(tar_.get(), buffer.data(), buffer.size());
  if (count < 0) fail();
  return {buffer.data(), static_cast<std::size_t>(count)};
}

int TarReader::inflate() {
  const int count = TENTER_GZ(read)(gzip_.get(), block_.data(), block_bytes);
  int error = Z_OK;
  TENTER_GZ(error)(gzip_.get(), &error);
  is_gzip_damaged_ = count < 0 || error != Z_OK;
  inflated_bytes_ += std::max(count, 0);
  return is_gzip_damaged_ || inflated_bytes_ > max_bytes_ ? -1 : count;
}

/// libarchive also takes the end of the file, between two entries, for the end of the archive.
void TarReader::require_whole() {
  const std::int64_t mark = TENTER_ARCHIVE(read_header_position)(tar_.get());
  if (TENTER_ARCHIVE(filter_bytes)(tar_.get(), 0) < mark + end_mark_bytes)
    reject("it is cut short");
  while (const int count = inflate()) {
    if (count < 0) fail();
  }
}

void TarReader::fail() const {
  if (inflated_bytes_ > max_bytes_) throw_unpacks_past(max_bytes_);
  reject(is_gzip_damaged_ ? "its gzip is damaged or cut short"
                          : text_of(TENTER_ARCHIVE(error_string)(tar_.get())));
}

void throw_unpacks_past(std::uint64_t max_bytes) {
  throw HttpError{
      413,
      fmt::format(
          "the archive unpacks to over {} bytes, the most for one of its size; send it in parts",
          max_bytes)};
}

}  // namespace tenter::app
