// Takes one call of a tool, or for resources, to a server, and its result back.
#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/io/time_text.hpp>

#include "async/blocking.hpp"
#include "async/scope_exit.hpp"
#include "core/redaction_marker.hpp"
#include "mcp/client.hpp"
#include "mcp/resources.hpp"
#include "mcp/result_text.hpp"
#include "text/json_text.hpp"

namespace tenter::detail {
namespace {

using mcp::Failure;
using Kind = Failure::Kind;

constexpr int max_rounds = 8;
constexpr Duration ping_timeout = std::chrono::seconds{2};

/// For a result that wants input first. Nobody can be asked, so each question is dismissed.
void dismiss_questions(const json::object& result, json::object& params, std::string& notes) {
  params.erase("requestState");
  params.erase("inputResponses");
  if (const json::value* state = result.if_contains("requestState"))
    params["requestState"] = *state;
  const json::object* questions = object_in(result, "inputRequests");
  if (!questions) return;
  json::object answers;
  for (const auto& [key, question] : *questions) {
    const json::object* request = question.if_object();
    if (!request || string_in(*request, "method") != "elicitation/create")
      throw Failure{Kind::refused, "it needs sampling or roots, which Tenter does not offer"};
    answers[key] = json::object{{"action", "cancel"}};
    const json::object* details = object_in(*request, "params");
    append_line(notes,
                fmt::format("[The server had a question for the user, who cannot be asked: {}]",
                            details ? preview(string_in(*details, "message"), 500) : ""));
  }
  params["inputResponses"] = std::move(answers);
}

}  // namespace

Task<ToolResult> McpClient::call(std::weak_ptr<McpClient> client, mcp::Route route,
                                 Invocation call) {
  const auto self = client.lock();
  if (!self) co_return ToolResult::error("The MCP server has been closed.");
  mcp::Question question{"tools/call",
                         {{"name", route.tool}, {"arguments", call.args()}},
                         self->spec.call_timeout,
                         mcp::headers_for_call(route.tool, route.marks, call.args())};
  co_return co_await self->explained(self->ask_to_the_end(std::move(question)));
}

Task<ToolResult> McpClient::list_resources(std::string filter) {
  // One time limit for all pages.
  const auto ask_for_page = [this, deadline = deadline_after(spec.call_timeout)](
                                std::string_view method, json::object params) {
    return ask({method, std::move(params), deadline - Clock::now()});
  };
  return explained(mcp::resource_listing(ask_for_page, spec.name, std::move(filter)));
}

Task<ToolResult> McpClient::read_resource(const std::string& uri) {
  return explained(ask_to_the_end(
      {"resources/read", {{"uri", uri}}, spec.call_timeout, mcp::headers_for_call(uri, {}, {})}));
}

Task<ToolResult> McpClient::explained(Task<ToolResult> work) {
  ToolResult result = co_await result_or_error(std::move(work));
  result.text = with_markers_for(options_.secrets, std::move(result.text));
  co_return result;
}

Task<ToolResult> McpClient::result_or_error(Task<ToolResult> work) {
  const auto executor = co_await asio::this_coro::executor;
  try {
    co_return co_await std::move(work);
  } catch (const RpcError& error) {
    co_return ToolResult::error(fmt::format("The MCP server {} gave the error {}: {}", spec.name,
                                            error.code, error.what()));
  } catch (const Failure& failure) {
    const bool is_late = failure.kind == Kind::timed_out;
    if (is_late) check_link(executor);
    co_return ToolResult::error(fmt::format(
        "The MCP server {} failed: {}\n{}", spec.name,
        is_late ? "it did not answer in " + duration_text(spec.call_timeout) : failure.what(),
        failure.kind < Kind::broken ? "The call did not run."
                                    : "The call was not sent again. It may have done all, part or "
                                      "none of its work, so check before you repeat it."));
  } catch (const boost::system::system_error&) {
    check_link(executor);  // People cancel a call because it hangs.
    throw;
  }
}

Task<ToolResult> McpClient::ask_to_the_end(mcp::Question question) {
  std::string notes;
  for (int round = 0; round < max_rounds; ++round) {
    json::object result = co_await ask(question);
    if (question.method == "resources/read") mcp::reshape_as_tool_result(result);
    has_resources_ |= agreed_.declares_resources && mcp::links_to_resource(result);
    if (string_in(result, "resultType") == "input_required") {
      dismiss_questions(result, question.params, notes);
      continue;
    }
    ToolResult read;
    if (mcp::has_images(result)) {
      read = co_await slow_blocking([&] { return mcp::read_result(result); });
    } else {
      read = mcp::read_result(result);
    }
    append_line(read.text, notes);
    co_return read;
  }
  append_line(notes, "The call did not finish, because the server kept asking for input.");
  co_return ToolResult::error(std::move(notes));
}

Task<json::object> McpClient::ask(mcp::Question question) {
  for (bool may_retry = true;; may_retry = false) {
    const auto link = co_await working_link();
    ++calls_in_flight_;
    const ScopeExit in_flight{[this] { --calls_in_flight_; }};
    try {
      mcp::Question sent = question;
      if (!link->is_stateless()) sent.headers.clear();
      co_return co_await link->ask(std::move(sent));
    } catch (const Failure& failure) {
      // That is a refusal, so nothing can happen twice.
      if (failure.kind != Kind::session_expired || !may_retry) throw;
    }
  }
}

Task<std::shared_ptr<mcp::Link>> McpClient::working_link() {
  const auto caller = co_await asio::this_coro::cancellation_state;
  while (is_checking_link_ && !is_cancelled(caller)) co_await task_ended_.wait();
  if (!is_connected()) begin_refresh(co_await asio::this_coro::executor);
  while (!is_connected() && is_refreshing_ && !is_cancelled(caller)) co_await task_ended_.wait();
  if (is_cancelled(caller)) throw_cancelled();
  if (is_closed_) throw Failure{Kind::unreachable, "it has been closed"};
  if (!is_connected())
    throw Failure{Kind::unreachable, error_.empty() ? "it ends as soon as it has started" : error_};
  co_return agreed_.link;
}

void McpClient::check_link(const asio::any_io_executor& executor) {
  if (is_connected() && calls_in_flight_ == 0 && !std::exchange(is_checking_link_, true))
    tasks_.spawn(executor, drop_link_if_stuck(shared_from_this()));
}

/// Otherwise every later call would hang too.
Task<> McpClient::drop_link_if_stuck(std::shared_ptr<McpClient> self) {
  const auto link = self->agreed_.link;
  try {
    co_await link->ask({link->is_stateless() ? "server/discover" : "ping", {}, ping_timeout});
  } catch (const std::exception& error) {
    // An error response too shows that it lives.
    link->is_broken |= dynamic_cast<const Failure*>(&error) != nullptr;
  }
  if (link->is_broken) link->abandon();
  self->is_checking_link_ = false;
  self->task_ended_.notify_all();
}

}  // namespace tenter::detail
