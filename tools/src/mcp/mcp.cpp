#include <algorithm>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/tools/mcp.hpp>

#include "async/task_group.hpp"
#include "core/redaction_marker.hpp"
#include "mcp/client.hpp"

namespace tenter {
namespace {

using detail::McpClient;

void require(bool condition, const char* complaint) {
  if (!condition) throw std::invalid_argument{complaint};
}

void check(const McpServerSpec& spec) {
  const auto has_nul = [](const std::string& text) { return text.find('\0') != std::string::npos; };
  require(!trimmed(spec.name).empty(), "an MCP server needs a name");
  require(trimmed(spec.command).empty() != spec.url.empty(), "give either a command or a url");
  require(spec.start_timeout > Duration{} && spec.call_timeout > Duration{},
          "its timeouts must be above 0");
  if (!spec.url.empty()) {
    require(spec.args.empty() && spec.env.empty(), "args and env are for a command, not a url");
    mcp::endpoint_options_of(spec);
    if (!spec.oauth.metadata_url.empty())
      Url::parse(spec.oauth.metadata_url, "its authServerMetadataUrl");
    require(spec.oauth.client_secret.empty() || !spec.oauth.client_id.empty(),
            "a client secret needs its client id");
    return;
  }
  require(spec.headers.empty(), "headers are for a url; give a command its token in env");
  require(spec.oauth == McpOAuth{}, "oauth is for a url; give a command its token in env");
  require(!has_nul(spec.command) && std::ranges::none_of(spec.args, has_nul),
          "its command holds a NUL; remove that");
  for (const auto& [name, value] : spec.env) {
    require(!name.empty() && name.find('=') == std::string::npos && !has_nul(name + value),
            "a variable needs a name without =, and cannot hold a NUL");
  }
}

Task<std::vector<McpStatus>> start_all(std::vector<McpServer> servers) {
  const auto executor = co_await asio::this_coro::executor;
  for (const McpServer& server : servers) McpClient::of(server).wake(executor);
  std::vector<McpStatus> statuses;
  for (const McpServer& server : servers) {
    co_await McpClient::of(server).settle();
    statuses.push_back(McpClient::of(server).status());
  }
  if (is_cancelled(co_await asio::this_coro::cancellation_state)) throw_cancelled();
  co_return statuses;
}

Task<> close_all(std::vector<McpServer> servers) {
  TaskGroup group{co_await asio::this_coro::executor};
  for (const McpServer& server : servers) group.spawn(McpClient::of(server).close());
  co_await group.join();
}

}  // namespace

McpServer::McpServer(McpServerSpec spec, McpOptions options) {
  options.secrets = worth_redacting(std::move(options.secrets));
  try {
    check(spec);
  } catch (const std::invalid_argument& mistake) {
    throw std::invalid_argument{with_markers_for(options.secrets, mistake.what())};
  }
  options.directory =
      options.directory.empty() ? std::filesystem::current_path() : absolute(options.directory);
  client_ = std::make_shared<McpClient>(std::move(spec), std::move(options));
}

const McpServerSpec& McpServer::spec() const {
  return client_->spec;
}

const std::string& McpServer::prefix() const {
  return client_->prefix;
}

Task<std::vector<McpStatus>> start_servers(std::vector<McpServer> servers) {
  return shielded(start_all(std::move(servers)));
}

Task<> close_servers(std::vector<McpServer> servers) {
  return shielded(close_all(std::move(servers)));
}

}  // namespace tenter
