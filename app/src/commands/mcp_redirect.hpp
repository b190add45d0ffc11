#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "mcp/oauth/authorization.hpp"
#include "program/command_loop.hpp"
#include "server/http/listener.hpp"

// The browser's part in a login to an MCP server.
namespace tenter::app {

/// Opens `url` with `BROWSER`, or else on the desktop, if there is one. A failure is passed over.
void open_browser(const std::string& url);

/// Gets the redirect that ends a login: on a loopback port, or as a line that the user pastes.
class RedirectReceiver {
 public:
  /// Port 0 is any that is free. Throws `std::runtime_error`.
  RedirectReceiver(CommandLoop& loop, std::uint16_t port);

  [[nodiscard]] std::string uri() const;
  /// Call it once. Throws `Interrupted`, or `std::runtime_error` after ten minutes.
  oauth::Redirect wait(const oauth::Authorization& authorization);

 private:
  /// Gives whether `address` is the awaited redirect.
  bool accept(std::string_view address);
  Task<Response> respond(const Request& request);
  void read_pasted_lines();

  CommandLoop& loop_;
  Listener listener_;
  const oauth::Authorization* authorization_ = nullptr;
  std::optional<oauth::Redirect> redirect_;
};

}  // namespace tenter::app
