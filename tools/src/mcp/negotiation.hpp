#pragma once

#include "mcp/link.hpp"

namespace tenter::mcp {

struct Agreement {
  std::shared_ptr<Link> link;
  /// The server says when its tools change.
  bool announces_changes = false;
  bool declares_resources = false;
};

/// Opens a link, and settles on the newest generation of the protocol that the server speaks. Must
/// be awaited shielded. Throws like `Link::ask`, and then leaves nothing running.
Task<Agreement> connect(const McpServerSpec& spec, const McpOptions& options,
                        std::shared_ptr<oauth::TokenSource> tokens, Deadline deadline);

}  // namespace tenter::mcp
