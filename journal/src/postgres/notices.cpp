#include "postgres/notices.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <fmt/format.h>

#include "async/scope_exit.hpp"
#include "text/slices.hpp"

namespace tenter::postgres {
namespace {

using namespace std::chrono_literals;

/// A payload has under 8,000 bytes, and escapes can triple a piece.
constexpr std::size_t piece_bytes = 2600;
/// For each channel, and for what has come in. More is dropped.
constexpr std::size_t max_waiting_bytes = std::size_t{4} << 20U;
/// Each transaction that notifies wakes every listener.
constexpr Duration gathering_time = 2ms;
/// A connection that only listened would never learn that it is dead.
constexpr int probe_interval_ms = 2000;

Descriptor new_counter() {
  Descriptor counter{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  if (!counter) throw_errno("cannot listen to the database");
  return counter;
}

void raise(const Descriptor& counter) {
  ::eventfd_write(counter.get(), 1);
}

void reset(const Descriptor& counter) {
  eventfd_t count = 0;
  ::eventfd_read(counter.get(), &count);
}

}  // namespace

Notices::Notices(const Address& address, Lease& lease, std::string common_channel,
                 std::string own_channel)
    : lease_{lease},
      common_channel_{std::move(common_channel)},
      own_channel_{std::move(own_channel)},
      connection_{address, Connection::Use::read},
      has_outgoing_{new_counter()},
      has_incoming_{new_counter()} {}

Notices::~Notices() {
  lease_.watch_for_hangs({});
  closing_ = true;
  raise(has_outgoing_);
  if (thread_.joinable()) thread_.join();
}

void Notices::start() {
  subscribe();
  thread_ = std::thread{[this] { serve(); }};
}

void Notices::tell(std::string_view node, std::string_view notice) {
  post(std::string{node.substr(0, node.find('-'))}, notice);
}

void Notices::tell_others(std::string_view notice) {
  post(common_channel_, notice);
}

void Notices::post(const std::string& channel, std::string_view notice) {
  const std::scoped_lock lock{mutex_};
  if (outgoing_.empty()) raise(has_outgoing_);
  std::string& lines = outgoing_[channel];
  if (lines.size() < max_waiting_bytes) (lines += notice) += '\n';
}

Task<std::vector<std::string>> Notices::listen() {
  asio::posix::stream_descriptor counter{co_await asio::this_coro::executor, has_incoming_.get()};
  const ScopeExit borrowed{[&] { counter.release(); }};
  eventfd_t count = 0;
  co_await counter.async_read_some(asio::buffer(&count, sizeof count),
                                   asio::as_tuple(asio::use_awaitable));
  std::unique_lock lock{mutex_};
  const std::string lines = std::exchange(incoming_, {});
  lock.unlock();
  std::vector<std::string> notices;
  for (std::string_view rest = lines; !rest.empty();) notices.emplace_back(take_field(rest, "\n"));
  co_return notices;
}

void Notices::subscribe() {
  connection_.run_script(fmt::format(R"(LISTEN "{}"; LISTEN "{}")", common_channel_, own_channel_));
}

void Notices::serve() {
  for (bool is_last = false, is_listening = true; !is_last;) {
    is_last = closing_;
    try {
      if (connection_.open() || !is_listening) subscribe();
      is_listening = true;
      send();
      for (const std::string& piece : connection_.take_notifications()) deliver(piece);
      std::array<pollfd, 2> wanted{{{has_outgoing_.get(), POLLIN}, {connection_.socket(), POLLIN}}};
      if (!closing_ && ::poll(wanted.data(), wanted.size(), probe_interval_ms) == 0)
        connection_.run_script("SELECT");
    } catch (const JournalError&) {
      is_listening = false;
      if (!closing_) std::this_thread::sleep_for(retry_pause);
    }
  }
}

/// One transaction's notifications arrive together and in order. Each is numbered, because those
/// that are alike would be merged.
void Notices::send() {
  reset(has_outgoing_);
  std::unique_lock lock{mutex_};
  const auto outgoing = std::exchange(outgoing_, {});
  lock.unlock();
  if (outgoing.empty()) return;

  Statement::List channels;
  Statement::List pieces;
  for (const auto& [channel, lines] : outgoing) {
    for (std::size_t start = 0; start < lines.size(); start += piece_bytes) {
      channels.push_back(channel);
      pieces.push_back(fmt::format("{} {}", start, lines.substr(start, piece_bytes)));
    }
  }
  connection_.transact({Statement{
      "SELECT count(pg_notify(channel, piece)) FROM unnest(?1, ?2) given (channel, piece)",
      std::move(channels), std::move(pieces)}});
  std::this_thread::sleep_for(gathering_time);
}

void Notices::deliver(std::string_view piece) {
  if (take_field(piece, " ") == "0") unfinished_.clear();
  unfinished_ += piece;
  if (!unfinished_.ends_with('\n')) return;
  const std::scoped_lock lock{mutex_};
  if (incoming_.size() < max_waiting_bytes) incoming_ += unfinished_;
  unfinished_.clear();
  raise(has_incoming_);
}

}  // namespace tenter::postgres
