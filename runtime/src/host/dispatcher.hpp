#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "async/background.hpp"
#include "host/turn.hpp"

namespace tenter {

/// Runs the turns of the sessions that this node has seated.
class Dispatcher {
 public:
  explicit Dispatcher(Premises& premises) : premises_{premises} {}

  /// Seats as many sessions as it has room for, and starts them. Returns whether there were any.
  Task<bool> fill_places();
  [[nodiscard]] Load load() const;

  /// Some session is queued: here, and on the other nodes.
  void announce_work();
  /// The session was cancelled, or has steering. Ends once a turn on this node has heard.
  Task<> announce_news(std::string session);
  /// For this node alone.
  Task<> read_news(std::string session);

  /// Keeps turns away from an idle session during `work`, which changes it.
  Task<> while_idle(SessionKey session, std::function<Task<>(const HostedSession&)> work);
  /// Whether a seat that the tables show is in use here.
  [[nodiscard]] bool occupies(const Seat& seat) const;
  [[nodiscard]] Turn* turn_of(std::string_view session) const;

  /// Stops the turns whose seats are lost, and the tools of those whose seats may be.
  void fence(const Standing& standing);

  void open() { is_open_ = true; }
  /// Starts no more turns.
  void close();
  [[nodiscard]] bool is_open() const { return is_open_; }
  void hand_over();
  /// Waits for the turns until `deadline`, or the shielded caller's cancellation. Then stops them.
  Task<> finish(Deadline deadline);

  /// Called when there may be work and a place for it.
  std::function<void()> on_work;

 private:
  struct Attendance {
    Turn* turn = nullptr;
    Background::Job job;
    /// Tells a session's turns apart.
    std::uint64_t number = 0;
  };

  Task<> attend(SessionKey session, std::string node);
  Task<> leave(std::string session, std::string node, bool crashed);
  void abandon(const std::function<bool(const Turn&)>& is_chosen);

  Premises& premises_;
  bool is_open_ = false;
  std::map<std::string, Attendance, std::less<>> attended_;
  std::multiset<std::string> reserved_;
  /// With those that are leaving their seats.
  std::int64_t taken_ = 0;
  std::uint64_t turns_so_far_ = 0;
  Condition turn_ended_;
  Condition closed_;
  Background turns_;
};

}  // namespace tenter
