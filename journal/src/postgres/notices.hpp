#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <tenter/io/files.hpp>

#include "postgres/lease.hpp"

namespace tenter::postgres {

/// `LISTEN` and `NOTIFY`, on a connection and a thread of their own: a commit that notified would
/// hold a lock on the whole database until its flush had ended.
class Notices final : public Network {
 public:
  Notices(const Address& address, Lease& lease, std::string common_channel,
          std::string own_channel);
  /// Sends what is left to send.
  ~Notices() override;

  [[nodiscard]] NodeStatus status() const override { return lease_.status(); }
  void watch_for_hangs(HangWatch watch) override { lease_.watch_for_hangs(std::move(watch)); }
  void tell(std::string_view node, std::string_view notice) override;
  void tell_others(std::string_view notice) override;
  Task<std::vector<std::string>> listen() override;

  /// Blocks until it listens. Throws `Outage`.
  void start();

 private:
  void post(const std::string& channel, std::string_view notice);
  void subscribe();
  void serve();
  void send();
  void deliver(std::string_view piece);

  Lease& lease_;
  std::string common_channel_;
  std::string own_channel_;
  Connection connection_;
  /// Counters that wake the thread and the loop.
  Descriptor has_outgoing_;
  Descriptor has_incoming_;
  /// The pieces so far of what one sender has sent at once.
  std::string unfinished_;

  std::mutex mutex_;
  /// Lines, by channel.
  std::map<std::string, std::string> outgoing_;
  std::string incoming_;

  std::atomic<bool> closing_ = false;
  std::thread thread_;
};

}  // namespace tenter::postgres
