#pragma once

#include <optional>

#include <tenter/agent/agent.hpp>

#include "commands/hosting.hpp"
#include "server/services/volume.hpp"

// What `tenter serve` makes of its flags before it starts. All of it blocks, and throws
// `UsageError`.
namespace tenter::app {

/// With all of its limits filled in. It raises the soft limit on descriptors, and shares them out:
/// a half for the connections to the model, a quarter for clients, and the rest for processes and
/// files.
ServeRequest with_limits(ServeRequest request);

Workspace root_of(const ServeRequest& request);
/// Only with a database.
std::optional<Volume> volume_of(const ServeRequest& request, const Workspace& root);

/// Without `journal`, it opens the one that the flags name.
Agent agent_of(const ServeRequest& request, const Workspace& root,
               const std::optional<Volume>& volume, std::shared_ptr<Tracer> tracer,
               std::optional<Journal> journal = {});
/// `agent` is that of the first loop.
std::size_t loops_for(const ServeRequest& request, const Agent& agent);

/// `TENTER_TOKEN`.
std::string configured_token();

}  // namespace tenter::app
