#pragma once

#include <functional>
#include <memory>
#include <string>

#include <boost/asio/steady_timer.hpp>

#include "server/http/channel.hpp"
#include "server/http/message.hpp"
#include "server/http/options.hpp"

namespace tenter::app {

class RequestParser;

/// It must not throw.
using RequestHandler = std::function<Task<Response>(const Request&)>;

/// Serves one client's requests, one after another.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(std::unique_ptr<Channel> channel, const HttpLimits& limits);

  Task<> serve(const RequestHandler& handler);
  /// Answers with `error` whatever is asked.
  Task<> turn_away(HttpError error);
  /// At once if it is between requests, and otherwise after the response.
  void close_when_idle();
  void close();
  /// The largest time, unless it has had an answer and asked nothing since.
  [[nodiscard]] std::chrono::steady_clock::time_point idle_since() const;

 private:
  /// Each gives false if the connection is of no further use.
  Task<bool> exchange(const RequestHandler& handler);
  Task<bool> read_head(RequestParser& parser);
  Task<bool> read_more();
  Task<bool> write(std::string_view bytes);
  Task<bool> write_stream(std::shared_ptr<BodyStream> stream, bool in_chunks);

  /// Gives `wanted` bytes or a few more, or else all that is left.
  Task<std::string> read_body(RequestParser& parser, std::uint64_t max_bytes, std::size_t wanted);
  Task<> write_last(Response response);
  Task<> linger();
  /// While this is on, closing resets the connection, even if the process is killed.
  void reset_on_close(bool is_on);
  /// Interrupts whatever is being read or written then.
  void allow(Duration time);

  std::unique_ptr<Channel> channel_;
  const HttpLimits& limits_;
  Duration patience_;
  asio::steady_timer timer_;
  std::string peer_;
  std::string unread_;
  std::chrono::steady_clock::time_point answered_ = std::chrono::steady_clock::time_point::max();
  bool owes_continue_ = false;
  bool timed_out_ = false;
  bool idle_ = true;
  bool closing_ = false;
};

}  // namespace tenter::app
