#pragma once

#include <span>

#include "host/dispatcher.hpp"

namespace tenter {

/// Keeps a host going from its start to the end of its drain. It acts on each hint at once, and
/// also reads the tables at intervals, so that a hint that is lost only delays work.
class Steward {
 public:
  Steward(Premises& premises, Dispatcher& dispatcher);

  Task<> start();
  Task<> drain(Deadline deadline);

 private:
  Task<> make_rounds();
  Task<> take_over();
  Task<> review();
  Task<> listen();
  Task<> follow(std::span<const Hint> hints);
  Task<> watch_lease();
  void name_lease(const std::string& node) const;
  void stir();

  Premises& premises_;
  Dispatcher& dispatcher_;
  enum class Stage { unstarted, open, draining, stopped };
  Stage stage_ = Stage::unstarted;
  bool may_have_work_ = true;
  Deadline next_review_;
  Condition stirred_;
  Condition stopped_;
  Background chores_;
};

}  // namespace tenter
