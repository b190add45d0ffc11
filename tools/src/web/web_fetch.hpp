#pragma once

#include <tenter/tools/sandbox.hpp>
#include <tenter/tools/tool.hpp>

#include "web/download.hpp"

// `web_fetch`. `download` follows redirects through the `HostRouter`, and `text_of` unpacks and
// decodes the body. HTML goes from libxml2's events into a `PageTree`, and from that into Markdown.
namespace tenter {

/// It runs in Tenter's own process, and takes only its lists of hosts from `sandbox`.
Tool web_fetch_tool(const Sandbox& sandbox, const FetchLimits& limits = {});

}  // namespace tenter
