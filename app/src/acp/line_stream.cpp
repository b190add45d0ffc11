#include "acp/line_stream.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include <tenter/io/json_line.hpp>

#include "program/exit_code.hpp"

namespace tenter::app {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_line_bytes = std::size_t{32} << 20U;
constexpr std::size_t max_unwritten_bytes = std::size_t{256} << 20U;
constexpr Duration flush_time = 5s;

int copy_of(int descriptor) {
  return ::fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

}  // namespace

LineStream::LineStream(const asio::any_io_executor& executor)
    : file_flags_{::fcntl(STDIN_FILENO, F_GETFL), ::fcntl(STDOUT_FILENO, F_GETFL)},
      input_{executor, copy_of(STDIN_FILENO)},
      output_{executor, copy_of(STDOUT_FILENO)} {}

LineStream::~LineStream() {
  ::fcntl(STDIN_FILENO, F_SETFL, file_flags_[0]);
  ::fcntl(STDOUT_FILENO, F_SETFL, file_flags_[1]);
}

Task<std::optional<std::string>> LineStream::read() {
  const auto [error, size] =
      co_await asio::async_read_until(input_, asio::dynamic_buffer(unread_, max_line_bytes), '\n',
                                      asio::as_tuple(asio::use_awaitable));
  if (is_overfull_) throw std::runtime_error{"the editor has left 256 MiB unread; restart it"};
  if (error == asio::error::not_found)
    throw UsageError{"a message is over 32 MiB; put its text in a file, and link to that"};
  if (!input_.is_open() || (error && (error != asio::error::eof || unread_.empty())))
    co_return std::nullopt;
  std::string line = unread_.substr(0, error ? unread_.size() : size);
  unread_.erase(0, line.size());
  co_return line;
}

void LineStream::write(std::string line) {
  if (!output_.is_open()) return;
  if (unwritten_.size() > max_unwritten_bytes) {
    is_overfull_ = true;
    output_.close();
    return;
  }
  unwritten_ += as_one_line(std::move(line)) + '\n';
  if (writing_.empty()) write_more();
}

void LineStream::write_more() {
  writing_ = std::exchange(unwritten_, {});
  if (writing_.empty()) return;
  asio::async_write(output_, asio::buffer(writing_),
                    [this](boost::system::error_code error, std::size_t /*count*/) {
                      if (!error) return write_more();
                      writing_.clear();
                      output_.close();
                      input_.close();
                    });
}

Task<> LineStream::finish() {
  const auto deadline = std::chrono::steady_clock::now() + flush_time;
  while (!writing_.empty()) {
    if (std::chrono::steady_clock::now() > deadline) output_.close();
    co_await sleep_for(5ms);
  }
}

}  // namespace tenter::app
