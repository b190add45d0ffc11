#include "proxy/peer.hpp"

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/write.hpp>

#include <tenter/io/cancellation.hpp>

#include "async/task_group.hpp"
#include "async/watchdog.hpp"

namespace tenter {
namespace {

using asio::ip::tcp;

constexpr Duration dial_timeout = std::chrono::seconds{10};
constexpr std::size_t max_peer_head_bytes = 65'536;
constexpr std::size_t read_size = 16'384;
/// Only the pages that a connection fills take memory.
constexpr std::size_t copy_size = std::size_t{256} << 10U;
constexpr auto with_error = asio::as_tuple(asio::deferred);

Task<> ignoring_failure(Task<> task) {
  try {
    co_await interruptible(std::move(task));
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the other way notices
  }
}

Task<> join_both(Task<> upload, Task<> download) {
  TaskGroup both{co_await asio::this_coro::executor};
  both.spawn(ignoring_failure(std::move(upload)));
  both.spawn(interruptible(std::move(download)));
  co_await both.join();
}

}  // namespace

Peer::Peer(const asio::any_io_executor& executor, Descriptor socket) : socket_{executor} {
  if (!socket) return;
  socket_.assign(tcp::v4(), socket.release());
  socket_.set_option(tcp::no_delay{true});
}

Task<bool> Peer::dial(const std::vector<std::string>& addresses, std::uint16_t port) {
  for (const std::string& address : addresses) {
    socket_.close();
    const Watchdog patience{socket_.get_executor(), deadline_after(dial_timeout),
                            [this] { socket_.close(); }};
    const tcp::endpoint endpoint{asio::ip::make_address(address), port};
    const auto [error] = co_await socket_.async_connect(endpoint, with_error);
    if (error || !socket_.is_open()) continue;
    socket_.set_option(tcp::no_delay{true});
    co_return true;
  }
  co_return false;
}

Task<> Peer::read_more() {
  std::vector<char> buffer(read_size);
  const std::size_t count = co_await socket_.async_read_some(asio::buffer(buffer), asio::deferred);
  unread.append(buffer.data(), count);
}

Task<std::string> Peer::read_bytes(std::size_t count) {
  while (unread.size() < count) co_await read_more();
  std::string bytes = unread.substr(0, count);
  unread.erase(0, count);
  co_return bytes;
}

Task<std::string> Peer::read_through(std::string_view end) {
  while (unread.find(end) == std::string::npos) {
    if (unread.size() > max_peer_head_bytes) throw std::runtime_error{"the header is too long"};
    co_await read_more();
  }
  co_return co_await read_bytes(unread.find(end) + end.size());
}

Task<> Peer::write(std::string_view bytes) {
  co_await asio::async_write(socket_, asio::buffer(bytes), asio::deferred);
}

Task<> Peer::copy_to(Peer& other) {
  const std::string first = std::exchange(unread, {});
  if (!first.empty()) co_await other.write(first);
  const auto buffer = std::make_unique_for_overwrite<std::array<char, copy_size>>();
  while (true) {
    const auto [error, count] = co_await socket_.async_read_some(asio::buffer(*buffer), with_error);
    if (error == asio::error::eof) break;
    if (error) {
      // A reset, so that what was cut off does not pass for whole.
      other.socket_.set_option(asio::socket_base::linger{true, 0});
      throw boost::system::system_error{error};
    }
    co_await asio::async_write(other.socket_, asio::buffer(*buffer, count), asio::deferred);
  }
  other.end_writing();
}

void Peer::end_writing() {
  ::shutdown(socket_.native_handle(), SHUT_WR);
}

Task<> run_both_ways(Task<> upload, Task<> download) {
  return shielded(join_both(std::move(upload), std::move(download)));
}

}  // namespace tenter
