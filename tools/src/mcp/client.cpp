// Keeps a server started and its tools listed.
#include "mcp/client.hpp"

#include <fmt/format.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/cancellation.hpp>
#include <tenter/io/time_text.hpp>

#include "core/mcp_names.hpp"
#include "core/redaction_marker.hpp"
#include "log/log.hpp"
#include "mcp/access.hpp"
#include "mcp/resources.hpp"
#include "text/exception_text.hpp"

namespace tenter::detail {
namespace {

using namespace std::chrono_literals;

constexpr Duration retry_pause = 30s;
constexpr Duration min_poll_pause = 10s;
constexpr Duration relisting_time = 2s;
constexpr Duration leaving_time = 1s;

}  // namespace

McpClient::McpClient(McpServerSpec given_spec, McpOptions options)
    : spec{std::move(given_spec)},
      prefix{mcp::prefix_for(spec.name)},
      options_{std::move(options)},
      tokens_{mcp::token_source_for(spec, options_)} {}

McpClient::~McpClient() {
  if (agreed_.link) agreed_.link->abandon();
}

bool McpClient::is_due() const {
  if (!error_.empty()) return needs_login_ || Clock::now() >= next_look_;
  if (!catalogue_) return true;
  // One that has died is started again by the next call.
  if (!is_connected()) return false;
  const mcp::Link& link = *agreed_.link;
  const bool may_change = agreed_.announces_changes || link.is_stateless();
  if (link.resources_changed && !has_resources_) return true;
  return link.tools_changed || (may_change && !link.is_listening() && Clock::now() >= next_look_);
}

void McpClient::wake(const asio::any_io_executor& executor) {
  if (is_due()) begin_refresh(executor);
}

void McpClient::begin_refresh(const asio::any_io_executor& executor) {
  if (is_closed_ || std::exchange(is_refreshing_, true)) return;
  wait_until_ = catalogue_ || needs_login_ ? deadline_after(relisting_time) : never;
  tasks_.spawn(executor, refresh(shared_from_this()));
}

Task<> McpClient::settle() {
  const auto caller = co_await asio::this_coro::cancellation_state;
  while (is_refreshing_ && (error_.empty() || needs_login_) && Clock::now() < wait_until_ &&
         !is_cancelled(caller))
    co_await task_ended_.wait(wait_until_);
}

Task<> McpClient::refresh(std::shared_ptr<McpClient> self) {
  const Deadline deadline = deadline_after(self->spec.start_timeout);
  for (bool may_retry = self->is_connected();; may_retry = false) {
    try {
      if (co_await self->still_lacks_login()) break;
      co_await self->connect_and_list(deadline);
      self->error_.clear();
      self->needs_login_ = false;
    } catch (const mcp::LoginNeeded& refusal) {
      self->note_failure(refusal.what(), true);
    } catch (...) {
      // The session had expired, or the process had just died.
      if (may_retry && !self->is_connected() && !self->is_closed_) continue;
      self->note_failure(Clock::now() < deadline
                             ? current_exception_text()
                             : fmt::format("it did not list its tools in {}; if it is only slow, "
                                           "raise its start timeout",
                                           duration_text(self->spec.start_timeout)));
    }
    break;
  }
  self->is_refreshing_ = false;
  self->task_ended_.notify_all();
}

/// A look at the stored login is cheap, so the step after `tenter mcp login` has the tools.
Task<bool> McpClient::still_lacks_login() {
  if (!needs_login_ || Clock::now() >= next_look_) co_return false;
  co_return !co_await tokens_->has_changed();
}

Task<> McpClient::connect_and_list(Deadline deadline) {
  if (!is_connected()) {
    if (const auto old = std::exchange(agreed_.link, nullptr)) co_await old->close({});
    agreed_ = co_await mcp::connect(spec, options_, tokens_, deadline);
  }
  const std::shared_ptr<mcp::Link> link = agreed_.link;
  if (agreed_.announces_changes) link->listen();
  link->tools_changed = false;
  const mcp::Listing listing = co_await mcp::list_tools(*link, deadline);
  next_look_ = deadline_after(std::max(listing.lifetime, min_poll_pause));
  link->resources_changed = false;
  if (agreed_.declares_resources && !has_resources_)
    has_resources_ = co_await mcp::lists_resources(*link);
  if (catalogue_ && listing.digest == listing_digest_) co_return;

  const mcp::CatalogueOptions options{
      spec.name, prefix, link->is_stateless() && !spec.url.empty(),
      [client = weak_from_this()](mcp::Route route) {
        return [client, route = std::move(route)](const Invocation& invocation) {
          return shielded(call(client, route, invocation));
        };
      }};
  catalogue_ = std::make_shared<const mcp::Catalogue>(
      co_await blocking([&] { return mcp::make_catalogue(listing.tools, options); }));
  listing_digest_ = listing.digest;
}

void McpClient::note_failure(std::string error, bool needs_login) {
  error = preview(with_markers_for(options_.secrets, std::move(error)), 1000);
  if (error.empty()) error = "it gave an error with no message";
  if (error != error_ && !is_closed_) {
    log_warning("the MCP server {} failed{}: {}", printable_line(spec.name),
                catalogue_ ? "" : ", so its tools are missing", printable_line(error));
  }
  error_ = std::move(error);
  needs_login_ = needs_login;
  next_look_ = deadline_after(retry_pause);
}

McpStatus McpClient::status() const {
  return {spec.name,
          error_,
          agreed_.link ? agreed_.link->version : "",
          catalogue_ ? *catalogue_ : mcp::Catalogue{},
          has_resources_,
          tokens_ && tokens_->is_logged_in() && !needs_login_,
          needs_login_};
}

Task<> McpClient::close() {
  is_closed_ = true;
  catalogue_ = nullptr;
  has_resources_ = false;
  co_await tasks_.finish(Clock::now());
  if (const auto link = std::exchange(agreed_.link, nullptr)) co_await link->close(leaving_time);
  if (tokens_) co_await tokens_->close();
}

}  // namespace tenter::detail
