#include "server/http/connection.hpp"

#include <netinet/tcp.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "log/log.hpp"
#include "server/http/request_parser.hpp"

namespace tenter::app {
namespace {

using namespace std::chrono_literals;
using boost::system::error_code;

/// Longer than the 60 s of the usual proxies, so that they are the ones to close.
constexpr Duration keep_alive_time = 75s;
constexpr int body_patience_factor = 6;
constexpr Duration linger_time = 2s;
constexpr std::size_t small_read = 2048;
constexpr std::size_t large_read = 65'536;
constexpr std::size_t body_piece_bytes = 262'144;

}  // namespace

Connection::Connection(std::unique_ptr<Channel> channel, const HttpLimits& limits)
    : channel_{std::move(channel)},
      limits_{limits},
      patience_{std::chrono::seconds{limits.client_seconds}},
      timer_{channel_->socket().get_executor()} {
  Socket& socket = channel_->socket();
  error_code gone;
  peer_ = socket.remote_endpoint(gone).address().to_string();
  std::ignore = socket.set_option(asio::ip::tcp::no_delay{true}, gone);
  // Heartbeats alone would take hours to fill the buffer of a peer that has vanished.
  const auto unacknowledged_ms = static_cast<unsigned>(3 * patience_ / 1ms);
  ::setsockopt(socket.native_handle(), IPPROTO_TCP, TCP_USER_TIMEOUT, &unacknowledged_ms,
               sizeof unacknowledged_ms);
}

Task<> Connection::serve(const RequestHandler& handler) {
  allow(patience_);
  if (!co_await channel_->open()) co_return;
  while (co_await exchange(handler) && !closing_) {
    idle_ = unread_.empty();
    answered_ = std::chrono::steady_clock::now();
    allow(idle_ ? keep_alive_time : patience_);
  }
}

Task<> Connection::turn_away(HttpError error) {
  allow(linger_time);
  if (co_await channel_->open()) co_await write_last(error_response(error));
}

void Connection::close_when_idle() {
  closing_ = true;
  if (idle_) close();
}

std::chrono::steady_clock::time_point Connection::idle_since() const {
  return idle_ && !closing_ ? answered_ : std::chrono::steady_clock::time_point::max();
}

void Connection::close() {
  error_code gone;
  std::ignore = channel_->socket().close(gone);
}

Task<bool> Connection::exchange(const RequestHandler& handler) {
  RequestParser parser;
  std::optional<Response> refusal;
  try {
    if (!co_await read_head(parser)) co_return false;
  } catch (const HttpError& error) {
    refusal = error_response(error);
  }
  if (refusal) {
    co_await write_last(std::move(*refusal));
    co_return false;
  }

  Request request = parser.head();
  request.peer = peer_;
  owes_continue_ = boost::iequals(request.header("expect").value_or(""), "100-continue");
  request.max_body_bytes = limits_.max_body_bytes;
  request.read_body = [&](std::uint64_t max_bytes) {
    return read_body(parser, max_bytes, SIZE_MAX);
  };
  request.stream_body = [&](std::uint64_t max_bytes) -> ByteSource {
    return [this, &parser, max_bytes] { return read_body(parser, max_bytes, body_piece_bytes); };
  };
  Response response = co_await handler(request);

  const bool in_chunks = response.stream && !response.length && !request.is_http_1_0;
  // After `Connection: close`, Node's fetch takes a download that is broken off for a whole one.
  const bool may_go_on =
      response.stream ? !response.stream->may_end_anywhere() && (in_chunks || response.length)
                      : !closing_;
  const bool goes_on = parser.is_done() && parser.keeps_alive() && may_go_on;
  std::string bytes = head_of(response, goes_on, in_chunks);
  if (request.method != "HEAD") bytes += std::exchange(response.body, {});
  if (!co_await write(bytes)) co_return false;
  if (response.stream && request.method != "HEAD") {
    if (!co_await write_stream(std::move(response.stream), in_chunks)) co_return false;
  }
  if (!parser.is_done()) co_await linger();
  co_return goes_on;
}

Task<bool> Connection::read_head(RequestParser& parser) {
  for (parser.feed(unread_); !parser.has_head(); parser.feed(unread_)) {
    if (!co_await read_more()) {
      if (idle_ || !timed_out_) co_return false;
      throw HttpError{408, fmt::format("the headers took over {} s; send them at once",
                                       limits_.client_seconds)};
    }
    if (std::exchange(idle_, false)) allow(patience_);
  }
  co_return true;
}

Task<std::string> Connection::read_body(RequestParser& parser, std::uint64_t max_bytes,
                                        std::size_t wanted) {
  const auto require_within_limit = [&] {
    if (parser.known_body_bytes() > max_bytes)
      throw HttpError{413, fmt::format("the body is over {} bytes; send less", max_bytes)};
  };
  require_within_limit();
  if (std::exchange(owes_continue_, false) && !parser.is_done())
    co_await write("HTTP/1.1 100 Continue\r\n\r\n");
  allow(body_patience_factor * patience_);
  while (!parser.is_done()) {
    parser.feed(unread_);
    require_within_limit();
    if (parser.is_done() || parser.untaken_bytes() >= wanted) break;
    if (!co_await read_more())
      throw HttpError{408, "the body did not arrive whole and in time; send it again"};
  }
  co_return parser.take_body();
}

Task<bool> Connection::read_more() {
  if (timed_out_) co_return false;
  const std::size_t had = unread_.size();
  if (idle_) unread_.shrink_to_fit();
  unread_.resize(had + (idle_ ? small_read : large_read));
  const std::size_t count = co_await channel_->read_some(std::span{unread_}.subspan(had));
  unread_.resize(had + count);
  co_return count > 0;
}

Task<bool> Connection::write(std::string_view bytes) {
  while (!bytes.empty()) {
    allow(patience_);
    const std::size_t count = co_await channel_->write_some(bytes);
    if (count == 0) co_return false;
    bytes.remove_prefix(count);
  }
  co_return true;
}

Task<bool> Connection::write_stream(std::shared_ptr<BodyStream> stream, bool in_chunks) {
  // Without chunks, as behind nginx, an orderly close would pass for the end of the body.
  reset_on_close(!stream->may_end_anywhere());
  if (stream->may_end_anywhere()) {
    // A client has nothing more to say here, except that it has gone.
    channel_->socket().async_wait(Socket::wait_read, [weak = std::weak_ptr{stream}](error_code) {
      if (const auto open = weak.lock()) open->close();
    });
  }
  try {
    for (bool has_more = true; has_more;) {
      allow(Duration::max());
      std::string piece = co_await stream->next();
      has_more = !piece.empty();
      if (in_chunks) piece = fmt::format("{:x}\r\n{}\r\n", piece.size(), piece);
      if (!co_await write(piece)) co_return false;
    }
  } catch (const std::exception& error) {
    log_warning("a response was broken off: {}", printable_line(error.what()));
    co_return false;
  }
  reset_on_close(false);
  co_return true;
}

void Connection::reset_on_close(bool is_on) {
  // Not through Asio, whose destructor would turn it off again.
  const ::linger option{is_on ? 1 : 0, 0};
  ::setsockopt(channel_->socket().native_handle(), SOL_SOCKET, SO_LINGER, &option, sizeof option);
}

Task<> Connection::write_last(Response response) {
  if (co_await write(head_of(response, false) + response.body)) co_await linger();
}

/// Closing with bytes unread would reset the connection, and the client might miss the response.
Task<> Connection::linger() {
  channel_->finish();
  allow(linger_time);
  while (co_await read_more()) unread_.clear();
}

void Connection::allow(Duration time) {
  timed_out_ = false;
  timer_.expires_after(time);
  timer_.async_wait([weak = weak_from_this()](error_code error) {
    const auto self = weak.lock();
    if (error || !self || self->timer_.expiry() > std::chrono::steady_clock::now()) return;
    self->timed_out_ = true;
    std::ignore = self->channel_->socket().cancel(error);
  });
}

}  // namespace tenter::app
