#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "mcp/header_marks.hpp"
#include "mcp/link.hpp"

namespace tenter::mcp {

/// How to call one tool.
struct Route {
  std::string tool;
  std::vector<HeaderMark> marks;
};

struct Listing {
  json::array tools;
  /// Tells an unchanged list from a changed one.
  std::string digest;
  /// How long the server says that it stays fresh.
  Duration lifetime{};
};

/// All pages of `tools/list`. Throws like `Link::ask`.
Task<Listing> list_tools(Link& link, Deadline deadline);

using Catalogue = std::vector<McpTool>;

struct CatalogueOptions {
  std::string_view server;
  std::string_view prefix;
  bool mirrors_headers = false;
  std::function<Tool::Handler(Route)> handler_for;
};

/// Leaves out, with a warning, the tools that cannot be used. It is slow, and may run on any
/// thread.
Catalogue make_catalogue(const json::array& tools, const CatalogueOptions& options);

}  // namespace tenter::mcp
