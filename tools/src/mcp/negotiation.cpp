#include "mcp/negotiation.hpp"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>

#include <tenter/io/text.hpp>

#include "text/json_text.hpp"

namespace tenter::mcp {
namespace {

/// The newest first. Tools are listed and called alike in all of them.
constexpr auto handshake_versions =
    std::to_array<std::string_view>({"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"});
constexpr int unsupported_version = -32022;
/// Some older servers on stdio pass over a request that they do not know.
constexpr Duration probe_time = std::chrono::seconds{2};

class Negotiation {
 public:
  Negotiation(const McpServerSpec& spec, const McpOptions& options,
              std::shared_ptr<oauth::TokenSource> tokens, Deadline deadline)
      : spec_{spec}, options_{options}, tokens_{std::move(tokens)}, deadline_{deadline} {}

  /// Gives what the server says of itself.
  Task<json::object> run() {
    co_await open();
    if (auto description = co_await probe()) co_return std::move(*description);
    // Others leave at one.
    if (link->is_broken) co_await open();
    try {
      co_return co_await initialize();
    } catch (const RpcError& error) {
      if (error.code != unsupported_version && !was_silent_) throw;
    }
    // It was only slow to start.
    if (auto description = co_await discover(time_left())) co_return std::move(*description);
    throw Failure{Failure::Kind::refused, "it has no version of MCP in common with Tenter"};
  }

  std::shared_ptr<Link> link;

 private:
  [[nodiscard]] bool is_stdio() const { return spec_.url.empty(); }
  [[nodiscard]] Duration time_left() const { return deadline_ - Clock::now(); }

  Task<> open() {
    auto opening =
        is_stdio() ? open_stdio_link(spec_, options_) : open_http_link(spec_, options_, tokens_);
    link = co_await std::move(opening);
  }

  Task<std::optional<json::object>> probe(bool is_first = true) {
    try {
      const Duration patience = is_stdio() ? std::min(probe_time, time_left() / 2) : time_left();
      co_return co_await discover(patience);
    } catch (const RpcError& error) {
      // A server that knows this error is stateless too, and may have changed its mind meanwhile.
      if (error.code != unsupported_version || !is_first) co_return std::nullopt;
    } catch (const Failure& failure) {
      was_silent_ = failure.kind == Failure::Kind::timed_out;
      if (failure.kind == Failure::Kind::unreachable || (was_silent_ && !is_stdio())) throw;
      co_return std::nullopt;
    }
    co_return co_await probe(false);
  }

  Task<std::optional<json::object>> discover(Duration timeout) {
    link->version = stateless_version;
    json::object description = co_await link->ask({"server/discover", {}, timeout});
    const json::array* versions = array_in(description, "supportedVersions");
    if (!versions || std::ranges::count(*versions, json::value(link->version)) == 0)
      co_return std::nullopt;
    co_return description;
  }

  Task<json::object> initialize() {
    link->version.clear();
    json::object params{{"protocolVersion", handshake_versions.front()},
                        {"capabilities", json::object{}},
                        {"clientInfo", detail::own_identity()}};
    json::object description = co_await link->ask({"initialize", std::move(params), time_left()});
    const std::string_view version = string_in(description, "protocolVersion");
    if (std::ranges::count(handshake_versions, version) == 0) {
      throw Failure{
          Failure::Kind::refused,
          fmt::format("it speaks version \"{}\" of MCP, and Tenter {} and {}", preview(version),
                      stateless_version, fmt::join(handshake_versions, ", "))};
    }
    link->version = version;
    co_await link->tell("notifications/initialized");
    co_return description;
  }

  const McpServerSpec& spec_;
  const McpOptions& options_;
  std::shared_ptr<oauth::TokenSource> tokens_;
  Deadline deadline_;
  bool was_silent_ = false;
};

Agreement agreement_on(std::shared_ptr<Link> link, const json::object& description) {
  const json::object* capabilities = object_in(description, "capabilities");
  if (!capabilities) return {std::move(link)};
  const json::object* tools = object_in(*capabilities, "tools");
  return {std::move(link), tools && flag_in(*tools, "listChanged"),
          object_in(*capabilities, "resources") != nullptr};
}

}  // namespace

Task<Agreement> connect(const McpServerSpec& spec, const McpOptions& options,
                        std::shared_ptr<oauth::TokenSource> tokens, Deadline deadline) {
  Negotiation negotiation{spec, options, std::move(tokens), deadline};
  std::exception_ptr failure;
  try {
    const json::object description = co_await negotiation.run();
    negotiation.link->is_agreed = true;
    co_return agreement_on(negotiation.link, description);
  } catch (...) {
    failure = std::current_exception();
  }
  if (negotiation.link) co_await negotiation.link->close({});
  std::rethrow_exception(failure);
}

}  // namespace tenter::mcp
