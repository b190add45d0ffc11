#pragma once

#include <memory>

#include <tenter/host/session_host.hpp>
#include <tenter/runtime/events.hpp>

#include "fleet/fleet.hpp"
#include "runs/late_records.hpp"
#include "runs/node.hpp"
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

  std::shared_ptr<SqlStore> store;
  HostOptions options;
  /// As in `options`; or, while that is lost, one that no session has.
  std::string volume = options.volume;
  HostTables tables{store, options.limits, volume};
  Leases leases{store, options.limits, volume};
  std::shared_ptr<Node> node = Node::of(*store, options.limits);
  PausedResources paused{options.limits.max_running};
  /// Hooks can outlast the host, so they hold this weakly.
  std::shared_ptr<LateRecords> late_records = std::make_shared<LateRecords>();
  Feeds feeds;
  Fleet fleet{store, feeds, node->membership};
  WebhookSender webhooks{store, options.webhooks};
  EventEmitter events;
};

}  // namespace tenter
