#pragma once

#include <map>

#include "replay/replay.hpp"

namespace tenter::app {

/// Prints replayed calls as they come, and counts them.
class ReplayReport {
 public:
  /// Calls are printed as JSON lines unless stdout is a terminal. `as_json`: there too, and so is
  /// the summary.
  ReplayReport(bool only_changed, bool as_json) : only_changed_{only_changed}, as_json_{as_json} {}

  void add(const ReplayedCall& call);
  void add_session(std::size_t inherited_calls);
  /// One of which some calls, or all, cannot be read.
  void add_damaged(const std::string& session_id, std::string_view damage);

  void print_summary() const;
  [[nodiscard]] bool has_damaged() const { return damaged_ > 0; }

 private:
  struct Unjudged {
    std::size_t calls = 0;
    /// Of the first.
    std::string example;
  };

  [[nodiscard]] json::object summary() const;

  bool only_changed_;
  bool as_json_;
  std::size_t sessions_ = 0;
  std::size_t damaged_ = 0;
  std::size_t inherited_ = 0;
  std::size_t calls_ = 0;
  std::size_t changed_ = 0;
  std::size_t unjudged_ = 0;
  /// Such as `allow to deny`.
  std::map<std::string, std::size_t> by_change_;
  std::map<std::string_view, Unjudged> by_cause_;
};

}  // namespace tenter::app
