#pragma once

#include <memory>

#include <tenter/runtime/events.hpp>
#include <tenter/runtime/session_host.hpp>

#include "host/feeds.hpp"
#include "host/fleet.hpp"
#include "host/ledger.hpp"
#include "host/process_gate.hpp"
#include "host/seating.hpp"

namespace tenter {

/// What all the parts of a host share.
struct Premises {
  Premises(std::shared_ptr<SqlStore> sql_store, HostOptions host_options)
      : store{std::move(sql_store)}, options{std::move(host_options)} {}

  [[nodiscard]] std::shared_ptr<ProcessGate> new_gate() const {
    return std::make_shared<ProcessGate>(options.limits.max_processes,
                                         options.limits.max_processes_per_tenant);
  }

  std::shared_ptr<SqlStore> store;
  HostOptions options;
  /// As in `options`; or, while that is lost, one that no session has.
  std::string volume = options.volume;
  Ledger ledger{store, options.limits, volume};
  Seating seating{store, options.limits, volume};
  /// Two, because a call keeps its permit while its hooks run.
  std::shared_ptr<ProcessGate> tool_gate = new_gate();
  std::shared_ptr<ProcessGate> hook_gate = new_gate();
  Feeds feeds;
  Fleet fleet{store, feeds};
  EventEmitter events;
};

}  // namespace tenter
