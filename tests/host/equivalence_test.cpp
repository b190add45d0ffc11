// One script gives one transcript and one audit, however its session is run.
#include "support/intercepted_journal.hpp"
#include "support/scenario.hpp"
#include "support/stores.hpp"

namespace tenter::test {
namespace {

using Account = Scenario::Account;

const Metadata metadata{{"plan", "gold"}};

Task<Approval> answer_at_once(const ApprovalRequest& request) {
  co_return Scenario::answer_to(request.call.args());
}

Task<Approval> defer(const ApprovalRequest& /*request*/) {
  co_return Approval::defer();
}

struct Ways {
  Agent agent_with(Approver approver, Journal its_journal) const {
    AgentOptions options = scenario.options();
    options.approver = std::move(approver);
    options.journal = std::move(its_journal);
    return Agent{std::move(options)};
  }

  Account account_of(const RunResult& result) {
    return Scenario::account_of(loop.run(AgentState::resume(journal, result.session_id)),
                                loop.run(journal.audit(result.session_id)), result);
  }

  RunResult start(Agent& agent) {
    AgentState state = agent.new_session("Go.", "acme", metadata);
    return loop.run(agent.run(state));
  }

  Account straight_through() {
    Agent agent = agent_with(answer_at_once, journal);
    return account_of(start(agent));
  }

  /// The session is read back for each answer.
  Account deferred(int& waits) {
    Agent agent = agent_with(defer, journal);
    RunResult result = start(agent);
    for (; result.status == RunStatus::waiting; ++waits) {
      AgentState state = loop.run(agent.resume(result.session_id));
      for (const PendingApproval& pending : state.pending_approvals())
        state.answer(pending.call_id, Scenario::answer_to(pending.args));
      result = loop.run(agent.run(state));
    }
    return account_of(result);
  }

  /// Nothing after that many commits is stored. Gives nothing if the run had no more than those.
  std::optional<Account> killed_after(int commits) {
    Agent agent = agent_with(answer_at_once,
                             InterceptedStore::around(journal, [&commits, edges = 0]() mutable {
                               if (edges++ % 2 == 0 && --commits < 0)
                                 throw std::runtime_error{"killed"};
                             }));
    const RunResult first = start(agent);
    if (first.reason != EndReason::journal_error) return std::nullopt;
    commits = INT32_MAX;
    AgentState state = loop.run(AgentState::resume(journal, first.session_id));
    const RunResult result = loop.run(agent.run(state));
    return Scenario::account_of(state, loop.run(journal.audit(state.session_id())), result);
  }

  Account served() {
    Agent agent = agent_with({}, journal);
    const auto equip = [&](const SessionKey&, const fs::path&) -> Task<Equipment> {
      co_return agent.equipment();
    };
    SessionHost host{journal, {.equip = equip}};
    loop.run(host.start());
    const SessionKey key = loop.run(host.create("acme", agent.workspace(), metadata)).key;
    loop.run(host.send(key, {"Go."}));
    while (!loop.run(host.find(key)).last_run) {
      for (const HostedApproval& approval : loop.run(host.approvals("acme")).items)
        loop.run(host.answer("acme", approval.id, Scenario::answer_to(approval.args)));
      loop.run(sleep_for(1ms));
    }
    const RunResult result = *loop.run(host.find(key)).last_run;
    loop.run(host.drain(1min));
    return account_of(result);
  }

  LogCapture log;
  Scenario scenario{GENERATE(EndReason::max_continuations, EndReason::repeats, EndReason::hook)};
  ScopedVariable home{"HOME", scenario.state_folder.root()};
  Loop loop;
  Journal journal = Journal::in_memory();
};

void check_same(const Account& one, const Account& other) {
  CHECK(one.transcript == other.transcript);
  CHECK(one.audit == other.audit);
  CHECK(one.result == other.result);
}

std::ptrdiff_t count_with(const Strings& texts, std::string_view part) {
  return std::ranges::count_if(
      texts, [&](const std::string& text) { return text.find(part) != std::string::npos; });
}

}  // namespace

TEST_CASE("a session is the same straight through, deferred at every call, and served", "[store]") {
  Ways ways;
  ways.journal = each_journal(ways.scenario.state_folder, false);
  const Account expected = ways.straight_through();
  const EndReason ending = ways.scenario.ending;
  CHECK_THAT(expected.result, has(fmt::format(R"("reason":"{}")", to_string(ending))));
  CHECK(count_with(expected.transcript, "Use tabs here.") == 1);
  CHECK(count_with(expected.transcript, "session_start at") == 1);
  CHECK(count_with(expected.transcript, "Call 3 of acme, gold.") == 1);
  CHECK(count_with(expected.transcript, "A check that runs") ==
        (ending == EndReason::max_continuations ? 2 : 0));
  CHECK(count_with(expected.transcript, "Not that.") == (ending == EndReason::repeats ? 3 : 0));

  int waits = 0;
  check_same(ways.deferred(waits), expected);
  CHECK(waits >= 3);
  check_same(ways.served(), expected);
}

TEST_CASE("a session is the same when it is killed at any commit") {
  Ways ways;
  const Account expected = ways.straight_through();
  int same = 0;
  for (int commits = 1; const auto killed = ways.killed_after(commits); ++commits) {
    CAPTURE(commits);
    // A call that had started is never repeated, so its result is lost; the session then differs.
    if (count_with(killed->audit, R"("outcome":"unknown")") > 0) {
      CHECK(count_with(killed->transcript, "Use tabs here.") == 1);
      CHECK(count_with(killed->transcript, "after_model at step 1") == 1);
      CHECK(count_with(killed->transcript, "Call 2 of") == 1);
      continue;
    }
    check_same(*killed, expected);
    ++same;
  }
  CHECK(same >= 10);
}

}  // namespace tenter::test
