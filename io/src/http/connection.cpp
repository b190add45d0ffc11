#include "http/connection.hpp"

#include <boost/asio/append.hpp>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/buffers_suffix.hpp>
#include <fmt/format.h>

#include <tenter/io/http.hpp>

#include "async/blocking.hpp"
#include "http/tls.hpp"

namespace tenter {
namespace {

using Error = Connection::Error;
using Kind = HttpError::Kind;

constexpr auto as_values = asio::as_tuple(asio::use_awaitable);
/// How much is encrypted ahead of the socket, and how much is read before other work may run.
constexpr std::size_t batch_bytes = 32'768;

class Collector final : public Receiver {
 public:
  void receive(std::string_view more) override {
    bytes += more;
    has_enough = true;
  }

  std::string bytes;
};

}  // namespace

class Connection::Unsent
    : public boost::beast::buffers_suffix<std::span<const asio::const_buffer>> {
 public:
  explicit Unsent(std::span<const asio::const_buffer> parts)
      : buffers_suffix{parts}, size{asio::buffer_size(parts)} {}

  void drop(std::size_t count) {
    consume(count);
    size -= count;
  }

  std::size_t size;
};

/// Reads on without resuming a coroutine, whose frames have left the cache by a stream's next
/// event.
template <class Handler>
class Connection::Reading {
 public:
  Reading(Connection& connection, Receiver& receiver, Handler handler)
      : connection_{connection}, receiver_{receiver}, handler_{std::move(handler)} {}

  void await_more() {
    connection_.socket_.async_read_some(asio::buffer(connection_.buffer_), std::move(*this));
  }

  void operator()(Error error, std::size_t count) {
    std::exception_ptr failure;
    try {
      if (!error) error = connection_.deliver(count, receiver_);
    } catch (...) {
      failure = std::current_exception();
    }
    if (!error && !failure && !receiver_.has_enough) return await_more();
    asio::dispatch(asio::append(std::move(handler_), std::move(failure), error));
  }

 private:
  Connection& connection_;
  Receiver& receiver_;
  Handler handler_;
};

Connection::Connection(const asio::any_io_executor& executor) : socket_{executor} {}

Connection::~Connection() = default;

Task<Error> Connection::connect(asio::ip::tcp::endpoint address) {
  auto [error] = co_await socket_.async_connect(address, as_values);
  if (!error) std::ignore = socket_.set_option(asio::ip::tcp::no_delay{true}, error);
  if (!error) std::ignore = socket_.non_blocking(true, error);
  if (error) close();
  co_return error;
}

Task<> Connection::start_tls(std::shared_ptr<TlsContext> context, std::string host) {
  auto tls = std::make_unique<TlsClient>(std::move(context), host);
  Error error;
  try {
    error = co_await shake_hands(*tls);
  } catch (const HttpError& refusal) {
    throw tls->forget_ticket() ? HttpError{Kind::transient, refusal.what()} : refusal;
  }
  if (error) {
    tls->forget_ticket();
    throw HttpError{Kind::transient,
                    fmt::format("the TLS handshake with {} failed ({}); check whether the URL "
                                "should be http",
                                host, error.message())};
  }
  tls_ = std::move(tls);
}

Task<Error> Connection::shake_hands(TlsClient& tls) {
  for (std::string received;;) {
    std::string_view unread = received;
    const bool is_done = co_await computing([&] { return tls.shake_hands(unread); });
    const std::string flight = std::exchange(tls.output, {});
    const asio::const_buffer bytes = asio::buffer(flight);
    if (const Error error = co_await write({&bytes, 1})) co_return error;

    Collector answer;
    if (is_done) co_return tls.decrypt(unread, answer);  // Tickets may have come along.
    if (const Error error = co_await read(answer); answer.bytes.empty()) co_return error;
    received = std::move(answer.bytes);
  }
}

Task<Error> Connection::write(std::span<const asio::const_buffer> parts) {
  Unsent unsent{parts};
  Error error;
  while ((error = send(unsent)) == asio::error::would_block) {
    std::tie(error) = co_await socket_.async_wait(asio::socket_base::wait_write, as_values);
    if (error) break;
  }
  co_return error;
}

Error Connection::send(Unsent& unsent) {
  Error error;
  while (!error && (unsent.size > 0 || (tls_ && !tls_->output.empty()))) {
    if (!tls_) {
      unsent.drop(socket_.write_some(unsent, error));
    } else if (unsent.size > 0 && tls_->output.size() < batch_bytes) {
      std::array<char, TlsClient::record_bytes> text;
      const std::size_t count = asio::buffer_copy(asio::buffer(text), unsent);
      error = tls_->encrypt({text.data(), count});
      unsent.drop(count);
    } else {
      // A new string, so that an idle connection keeps no buffer.
      std::string rest = tls_->output.substr(socket_.write_some(asio::buffer(tls_->output), error));
      tls_->output.swap(rest);
    }
  }
  return error;
}

Task<Error> Connection::read(Receiver& receiver) {
  return asio::async_initiate<const asio::use_awaitable_t<>&, void(std::exception_ptr, Error)>(
      [this, &receiver]<class Handler>(Handler handler) {
        if (auto slot = asio::get_associated_cancellation_slot(handler); slot.is_connected())
          slot.assign([this](asio::cancellation_type /*type*/) { close(); });
        Reading<Handler>{*this, receiver, std::move(handler)}.await_more();
      },
      asio::use_awaitable);
}

Error Connection::deliver(std::size_t count, Receiver& receiver) {
  if (count < buffer_.size()) return pass_on({buffer_.data(), count}, receiver);
  std::array<char, batch_bytes> all;
  std::ranges::copy(buffer_, all.begin());
  Error error;
  count += socket_.read_some(asio::buffer(all) + count, error);
  if (const Error ending = pass_on({all.data(), count}, receiver)) return ending;
  return error == asio::error::would_block ? Error{} : error;
}

Error Connection::pass_on(std::string_view bytes, Receiver& receiver) {
  if (tls_) return tls_->decrypt(bytes, receiver);
  receiver.receive(bytes);
  return {};
}

void Connection::close() {
  Error ignored;
  std::ignore = socket_.close(ignored);
}

bool Connection::is_quiet() {
  Error error;
  socket_.receive(asio::buffer(buffer_), asio::socket_base::message_peek, error);
  return error == asio::error::would_block;
}

asio::execution_context& Connection::loop() {
  return asio::query(socket_.get_executor(), asio::execution::context);
}

}  // namespace tenter
