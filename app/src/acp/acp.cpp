#include "acp/acp.hpp"

#include "acp/editor_agent.hpp"
#include "acp/line_stream.hpp"
#include "commands/stored_sessions.hpp"
#include "program/exit_code.hpp"

namespace tenter::app {
namespace {

Task<> serve_editor(const AcpRequest& request, const StoredSessions& stored) {
  const auto executor = co_await asio::this_coro::executor;
  LineStream stream{executor};
  AgentOptions options = request.agent.options_in({});
  options.journal = stored.journal;
  options.tracer = Tracer::from_environment();
  EditorAgent agent{executor, std::move(options),
                    [&](std::string message) { stream.write(std::move(message)); }};
  std::exception_ptr failure;
  try {
    while (const auto line = co_await stream.read()) agent.receive(*line);
  } catch (...) {
    failure = std::current_exception();
  }
  // A signal ends the reading, and must not cut short what follows.
  co_await asio::this_coro::reset_cancellation_state();
  co_await agent.close();
  co_await stream.finish();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

int acp_command(const AcpRequest& request) {
  StoredSessions stored{{.state_dir = request.agent.settings.state_dir},
                        StoredSessions::Use::store};
  stored.loop.run(serve_editor(request, stored));
  return exit_success;
}

}  // namespace tenter::app
