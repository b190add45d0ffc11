#include "line_appender.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

#include <fmt/format.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/log.hpp>
#include <tenter/io/text.hpp>

namespace tenter {
namespace {

constexpr std::size_t max_queued_bytes = std::size_t{64} << 20U;

/// As a crash or an editor may leave it.
bool ends_mid_line(const std::filesystem::path& path) {
  const Descriptor file{::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
  char last = '\n';
  return ::lseek(file.get(), -1, SEEK_END) >= 0 && ::read(file.get(), &last, 1) == 1 &&
         last != '\n';
}

}  // namespace

LineAppender::LineAppender(const std::filesystem::path& file) : path_{absolute(file)} {
  open();
}

void LineAppender::open() {
  std::error_code reported_by_open;
  create_directories(path_.parent_path(), reported_by_open);
  file_ = Descriptor{::open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600)};
  if (!file_) throw_errno(fmt::format("cannot append to {}", path_.string()));
  std::string_view line_end = is_regular_file(path_) && ends_mid_line(path_) ? "\n" : "";
  file_.write_all(line_end);
}

/// Lines written to a file that was rotated away or deleted would be lost without a word.
void LineAppender::reopen_if_replaced() {
  struct stat held{};
  struct stat named{};
  if (::fstat(file_.get(), &held) == 0 && ::stat(path_.c_str(), &named) == 0 &&
      held.st_ino == named.st_ino && held.st_dev == named.st_dev) {
    return;
  }
  write_log(LogLevel::warning,
            fmt::format("{} was removed or replaced, so it lacks the earlier lines",
                        printable_line(path_.string())));
  open();
}

Task<> LineAppender::append(std::string_view line) {
  {
    const std::scoped_lock lock{queue_mutex_};
    // Past the limit the disk has been failing for long, and `flush` says so.
    if (queued_.size() < max_queued_bytes) (queued_ += line) += '\n';
  }
  return blocking([this] { flush(); });
}

void LineAppender::flush() {
  const std::scoped_lock writing{write_mutex_};
  reopen_if_replaced();
  std::unique_lock queue{queue_mutex_};
  const std::string lines = std::exchange(queued_, {});
  queue.unlock();

  std::string_view unwritten = lines;
  try {
    file_.write_all(unwritten);
  } catch (const std::system_error& error) {
    queue.lock();
    queued_.insert(0, unwritten);
    throw_errno(fmt::format("cannot append to {}", path_.string()), error.code().value());
  }
}

}  // namespace tenter
