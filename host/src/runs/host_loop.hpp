#pragma once

#include <span>

#include "runs/dispatcher.hpp"

namespace tenter {

/// Keeps a host going from its start to the end of its drain. It acts on each hint at once, and
/// also reads the tables at intervals, so that a hint that is lost only delays work. Of a node's
/// hosts, the first does that for all.
class HostLoop {
 public:
  HostLoop(HostContext& context, Dispatcher& dispatcher);
  ~HostLoop();

  Task<> start();
  Task<> drain(Deadline deadline);

 private:
  Task<> run_rounds();
  Task<> drop_stale_paused_resources();
  Task<> take_over();
  Task<> review();
  Task<> listen();
  Task<> follow(std::span<const Hint> hints);
  Task<> watch_lease();
  void name_lease(const std::string& node) const;
  void wake();
  [[nodiscard]] bool is_first() const { return dispatcher_.number() == 0; }

  HostContext& context_;
  Dispatcher& dispatcher_;
  enum class Stage { unstarted, open, draining, stopped };
  Stage stage_ = Stage::unstarted;
  bool may_have_work_ = true;
  Deadline next_review_;
  Condition woken_;
  Condition pause_;
  Background background_;
};

}  // namespace tenter
