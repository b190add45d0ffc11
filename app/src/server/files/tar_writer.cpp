#include "server/files/tar_writer.hpp"

#include <utility>

#include <fmt/format.h>

#include "server/files/archive_libraries.hpp"

namespace tenter::app {
namespace {

constexpr std::size_t min_packed_bytes = 65'536;

}  // namespace

TarWriter::TarWriter(const std::filesystem::path& workspace, const std::string& folder,
                     ReadDenials denials, bool is_gzipped)
    : workspace_{workspace},
      prefix_bytes_{folder.empty() ? 0 : folder.size() + 1},
      denials_{std::move(denials)},
      walk_{workspace, folder},
      tar_{TENTER_ARCHIVE(write_new)(), TENTER_ARCHIVE(write_free)} {
  const auto write = [](archive* /*tar*/, void* self, const void* bytes,
                        std::size_t size) -> la_ssize_t {
    static_cast<TarWriter*>(self)->packed_.append(static_cast<const char*>(bytes), size);
    return static_cast<la_ssize_t>(size);
  };
  // GNU's format takes names of any length as plain bytes, whatever the locale.
  require(TENTER_ARCHIVE(write_set_format_gnutar)(tar_.get()) == ARCHIVE_OK);
  if (is_gzipped) {
    require(TENTER_ARCHIVE(write_add_filter_gzip)(tar_.get()) == ARCHIVE_OK);
    TENTER_ARCHIVE(write_set_bytes_in_last_block)(tar_.get(), 1);
  }
  require(TENTER_ARCHIVE(write_open)(tar_.get(), this, nullptr, write, nullptr) == ARCHIVE_OK);
}

/// Unless told of the failure, libarchive would fill up a half-sent file with zeros.
TarWriter::~TarWriter() {
  if (has_ended_) return;
  TENTER_ARCHIVE(write_fail)(tar_.get());
  TENTER_ARCHIVE(write_close)(tar_.get());
}

std::string TarWriter::next() {
  while (!has_ended_ && packed_.size() < min_packed_bytes) {
    if (file_) {
      const std::string bytes = file_->next();
      if (bytes.empty()) file_.reset();
      require(std::cmp_equal(TENTER_ARCHIVE(write_data)(tar_.get(), bytes.data(), bytes.size()),
                             bytes.size()));
    } else if (auto entry = walk_.next()) {
      add(std::move(*entry));
    } else {
      require(TENTER_ARCHIVE(write_close)(tar_.get()) == ARCHIVE_OK);
      has_ended_ = true;
    }
  }
  return std::exchange(packed_, {});
}

void TarWriter::add(FileEntry entry) {
  if (denials_.cover({workspace_, workspace_ / entry.path})) return;
  if (S_ISREG(entry.status.st_mode)) {
    Descriptor opened = walk_.open_file();
    if (!opened) return;
    entry.status = file_.emplace(std::move(opened)).status();
  } else if (!S_ISDIR(entry.status.st_mode) && entry.target.empty()) {
    return;
  }
  write_header(entry);
}

void TarWriter::write_header(const FileEntry& entry) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> header{TENTER_ARCHIVE(entry_new)(),
                                                                        TENTER_ARCHIVE(entry_free)};
  const struct stat& status = entry.status;
  TENTER_ARCHIVE(entry_copy_pathname)(header.get(), entry.path.substr(prefix_bytes_).c_str());
  TENTER_ARCHIVE(entry_set_mode)(header.get(), status.st_mode & (S_IFMT | ACCESSPERMS));
  TENTER_ARCHIVE(entry_set_size)(header.get(), file_ ? status.st_size : 0);
  TENTER_ARCHIVE(entry_set_mtime)(header.get(),
                                  std::clamp<time_t>(status.st_mtim.tv_sec, 0, UINT32_MAX), 0);
  if (!entry.target.empty()) TENTER_ARCHIVE(entry_copy_symlink)(header.get(), entry.target.c_str());
  require(TENTER_ARCHIVE(write_header)(tar_.get(), header.get()) == ARCHIVE_OK);
}

void TarWriter::require(bool has_worked) const {
  if (has_worked) return;
  const char* why = TENTER_ARCHIVE(error_string)(tar_.get());
  throw std::runtime_error{fmt::format("cannot pack an archive: {}", why ? why : "no cause given")};
}

}  // namespace tenter::app
