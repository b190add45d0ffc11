#pragma once

#include <array>
#include <optional>
#include <string>

#include <boost/asio/posix/stream_descriptor.hpp>

#include <tenter/io/task.hpp>

namespace tenter::app {

/// Lines on stdin and stdout, neither of which blocks the loop.
class LineStream {
 public:
  explicit LineStream(const asio::any_io_executor& executor);
  LineStream(const LineStream&) = delete;
  LineStream& operator=(const LineStream&) = delete;
  ~LineStream();

  /// Nothing at the end of stdin, or once stdout has no reader. Throws if a limit is passed.
  Task<std::optional<std::string>> read();
  void write(std::string line);
  /// Waits a while for what is unwritten. Await it before this goes.
  Task<> finish();

 private:
  void write_more();

  /// Those of stdin and stdout, which other processes may share.
  std::array<int, 2> file_flags_;
  asio::posix::stream_descriptor input_;
  asio::posix::stream_descriptor output_;
  std::string unread_;
  std::string writing_;
  std::string unwritten_;
  bool is_overfull_ = false;
};

}  // namespace tenter::app
