#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>

#include "async/clock.hpp"

namespace tenter {

class BackgroundCommands;
class Session;
class SessionResources;

/// The resources of the sessions that have left memory to wait for an approval or a client.
class PausedResources {
 public:
  /// Past `capacity`, the oldest make way.
  explicit PausedResources(std::size_t capacity) : capacity_{capacity} {}

  void keep(const Session& session);
  /// Gives them back, unless another process has taken the session further meanwhile.
  void restore(Session& session);
  void drop(std::string_view session);
  /// Those with background commands, each with an approval that it waits for.
  [[nodiscard]] std::map<std::string, std::string> with_commands() const;
  /// Only if it still waits for that approval.
  void drop(std::string_view session, std::string_view approval);
  void drop_idle();
  void drop_all();

 private:
  struct Entry {
    std::shared_ptr<SessionResources> resources;
    std::shared_ptr<BackgroundCommands> background;
    std::vector<std::shared_ptr<SessionResources>> children;
    std::size_t messages = 0;
    Deadline expiry;
    std::string approval;
  };

  std::size_t capacity_;
  /// The oldest first.
  std::list<Entry> entries_;
  std::map<std::string, std::list<Entry>::iterator, std::less<>> by_session_;
};

}  // namespace tenter
