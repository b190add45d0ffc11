#include <tenter/runtime/tracer.hpp>

#include "support/test_server.hpp"

// The library's side. tests/tracing/ decodes the spans.
namespace tenter::test {
namespace {

using namespace std::chrono_literals;

/// The ids in this, as bytes, are these two texts.
const TraceContext parent{"00-74726163657472616365747261636521-706172656e742121-01"};
const std::string trace_id = "tracetracetrace!";
const std::string parent_id = "parent!!";

void accept_spans(const Request& /*request*/, Peer& peer) {
  peer.respond(200, "");
}

std::size_t count_in(const TestServer& collector, const std::string& text) {
  std::size_t count = 0;
  for (const Request& request : collector.requests()) {
    for (auto at = request.body.find(text); at != std::string::npos;
         at = request.body.find(text, at + 1))
      ++count;
  }
  return count;
}

Task<Approval> defer_answer(const ApprovalRequest& /*request*/) {
  co_return Approval::defer();
}

TEST_CASE("a traced run that waits has one span, whether it goes on or is overtaken") {
  const bool is_overtaken = GENERATE(false, true);
  const TestServer collector{accept_spans};
  Tracer tracer{{.endpoint = collector.url()}};
  Rig rig;
  rig.options.tracer = &tracer;
  rig.guard = PermissionGuard{PermissionMode::standard, defer_answer};
  rig.model.calls("run_command", {{"command", "touch a"}}).says("Done.");
  rig.state.set_trace_parent(parent);
  REQUIRE(rig.run().status == RunStatus::waiting);
  REQUIRE(tracer.flush(1min));
  CHECK(count_in(collector, trace_id) == 1);

  rig.state.set_trace_parent({});
  if (is_overtaken) {
    rig.state.add_prompt("Never mind.");
  } else {
    rig.state.answer(rig.state.pending_approvals().at(0).call_id, Approval::deny("No."));
  }
  REQUIRE(rig.run().status == RunStatus::completed);
  REQUIRE(tracer.flush(1min));
  CHECK(count_in(collector, parent_id) == 1);
  // The run, its call and its requests. A new run has all three again, in a trace of its own.
  CHECK(count_in(collector, trace_id) == (is_overtaken ? 3 : 4));
  CHECK(tracer.stats().exported == (is_overtaken ? 6U : 4U));
}

TEST_CASE("a traced request has its system prompt") {
  const TestServer collector{accept_spans};
  Tracer tracer{{.endpoint = collector.url(), .captures_content = true}};
  Rig rig;
  rig.options.tracer = &tracer;
  rig.options.system_prompt = "Be brief.";
  rig.model.says("Done.");
  rig.run();
  REQUIRE(tracer.flush(1min));
  CHECK(count_in(collector, "Be brief.") == 1);
}

TEST_CASE("a tracer's queue is bounded in bytes") {
  const TestServer collector{accept_spans};
  Tracer tracer{{.endpoint = collector.url(), .captures_content = true, .max_queued_bytes = 2000}};
  Rig rig;
  rig.options.tracer = &tracer;
  rig.model.says(std::string(3000, 'x'));
  REQUIRE(rig.run().status == RunStatus::completed);
  REQUIRE(tracer.flush(1min));
  CHECK(tracer.stats().dropped == 1);
  CHECK(tracer.stats().exported == 1);
  CHECK(count_in(collector, "xxx") == 0);
}

}  // namespace
}  // namespace tenter::test
