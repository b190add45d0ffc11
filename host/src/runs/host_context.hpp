#pragma once

#include <memory>

#include <tenter/host/session_host.hpp>
#include <tenter/runtime/events.hpp>

#include "fleet/fleet.hpp"
#include "runs/late_records.hpp"
#include "runs/process_gate.hpp"
#include "session/paused_resources.hpp"
#include "streams/feeds.hpp"
#include "tables/host_tables.hpp"
#include "tables/leases.hpp"
#include "webhooks/webhook_sender.hpp"

namespace tenter {

/// What all the parts of a host share.
struct HostContext {
  HostContext(std::shared_ptr<SqlStore> sql_store, HostOptions host_options)
      : store{std::move(sql_store)}, options{std::move(host_options)} {}

  [[nodiscard]] std::shared_ptr<ProcessGate> new_gate() const {
    const HostLimits usual;
    const std::size_t all = options.limits.max_processes;
    std::size_t share = options.limits.max_processes_per_tenant;
    // The usual share shrinks with the total, or one tenant could take every place.
    if (share == usual.max_processes_per_tenant)
      share = std::clamp<std::size_t>(share * all / usual.max_processes, 1, share);
    return std::make_shared<ProcessGate>(all, share);
  }

  std::shared_ptr<SqlStore> store;
  HostOptions options;
  /// As in `options`; or, while that is lost, one that no session has.
  std::string volume = options.volume;
  HostTables tables{store, options.limits, volume};
  Leases leases{store, options.limits, volume};
  /// Three, because a call keeps its permit while its hooks run, and a background command for
  /// hours.
  std::shared_ptr<ProcessGate> tool_gate = new_gate();
  std::shared_ptr<ProcessGate> hook_gate = new_gate();
  std::shared_ptr<ProcessGate> background_gate = new_gate();
  PausedResources paused{options.limits.max_running};
  /// Hooks can outlast the host, so they hold this weakly.
  std::shared_ptr<LateRecords> late_records = std::make_shared<LateRecords>();
  Feeds feeds;
  Fleet fleet{store, feeds};
  WebhookSender webhooks{store, options.webhooks};
  EventEmitter events;
};

}  // namespace tenter
