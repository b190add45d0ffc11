#include <fmt/ranges.h>

#include "records/record_codec.hpp"
#include "session/session.hpp"
#include "support/intercepted_journal.hpp"
#include "support/scenario.hpp"

namespace tenter::test {
namespace {

std::string text_of(Record::Body body) {
  return encode({std::move(body), {}});
}

/// Every field.
Strings describe(const SessionState& state) {
  Strings lines{text_of(state.opened), state.notices, state.notes, json::serialize(state.values)};
  const auto add = [&](const auto& part) { lines.push_back(part ? text_of(*part) : "none"); };
  for (const History messages : {History{state.history}, state.window.messages()}) {
    for (const MessagePtr& message : messages) lines.push_back(text_of(record::Prompt{message}));
  }
  for (const auto pinned : {state.window.prompts(), state.window.briefings()}) {
    for (const auto& [source, text, at] : pinned)
      lines.push_back(fmt::format("{} {} {}", source, text, at));
  }
  for (const OpenCall& call : state.open_calls) {
    add(call.question);
    add(call.answer);
    lines.push_back(fmt::format("{} {} {}", call.started_with.value_or("-"), call.may_write,
                                call.result ? call.result->text : "-"));
  }
  add(state.run.halt);
  add(state.ending);
  for (const auto& [path, file] : state.seen_files)
    lines.push_back(text_of(record::Asked{.seen = {file}}));
  lines.push_back(fmt::format("{} {} {} {} {} {} {} {} {} {} {} {}", state.is_deleted, state.step,
                              static_cast<int>(state.stop), state.is_answered,
                              state.has_just_replied, state.was_undone, state.is_in_run,
                              state.total_tokens, state.run.tokens_after_compaction,
                              state.window.bytes(), state.places, state.granted_rules));
  return lines;
}

void require_same(const SessionState& one, const SessionState& other) {
  REQUIRE(describe(one) == describe(other));
  REQUIRE(one.run.budget == other.run.budget);
}

}  // namespace

TEST_CASE("the fold of the stored records is the live state after every record") {
  const LogCapture log;
  const Scenario scenario{
      GENERATE(EndReason::max_continuations, EndReason::repeats, EndReason::hook)};
  const ScopedVariable home{"HOME", scenario.state_folder.root()};
  std::optional<AgentState> live;
  // One gets each record as the live session does, and the other as a database would give it back.
  SessionState direct;
  SessionState read_back;
  std::set<std::size_t> kinds;
  const auto store =
      std::make_shared<InterceptedStore>(JournalStore::of(Journal::in_memory()), [] {});
  store->on_records = [&](std::span<const Record> records) {
    for (const Record& record : records) {
      kinds.insert(record.body.index());
      direct.apply(record);
      read_back.apply(decode(encode(record)));
      require_same(read_back, direct);
    }
    require_same(read_back, Session::of(*live).state());
  };

  AgentOptions options = scenario.options();
  options.journal = JournalStore::as_journal(store);
  options.approver = [](const ApprovalRequest& request) -> Task<Approval> {
    if (request.call.tool() == "read_file") co_return Approval::allow_always();
    co_return Scenario::answer_to(request.call.args());
  };
  Agent agent{std::move(options)};
  live = agent.new_session("Go.", "acme", {{"plan", "gold"}});
  Loop loop;
  CHECK(loop.run(agent.run(*live)).reason == scenario.ending);
  CHECK(loop.run(agent.compact(*live)));
  CHECK(loop.run(agent.snapshots().undo(*live)).removed == Strings{"b"});
  CHECK(kinds.size() >= 16);

  // What the tools and the guard see is in step with it too.
  const SessionResources& resources = *Session::of(*live).resources();
  for (const SeenFile& file : resources.seen_files.all())
    CHECK(read_back.seen_files.at(file.path) == file);
  CHECK(resources.granted_rules.size() == read_back.granted_rules.size());
}

TEST_CASE("what a person always allows holds after a resume and for a deferred answer") {
  Rig rig;
  int questions = 0;
  rig.guard =
      PermissionGuard{PermissionMode::standard, [&](const ApprovalRequest&) -> Task<Approval> {
                        ++questions;
                        co_return Approval::defer();
                      }};
  const json::object write{{"path", "a"}, {"content", "x"}};
  rig.model.calls("write_file", write).says("One.").calls("write_file", write).says("Two.");
  REQUIRE(rig.run().reason == EndReason::approval);
  rig.state.answer(rig.state.pending_approvals().at(0).call_id, Approval::allow_always());
  REQUIRE(rig.run().text == "One.");

  const Journal journal = rig.state.journal();
  const std::string id = std::exchange(rig.state, AgentState{""}).session_id();
  rig.state = rig.loop.run(AgentState::resume(journal, id));
  rig.state.add_prompt("Again.");
  CHECK(rig.run().text == "Two.");
  CHECK(questions == 1);
  CHECK(rig.loop.run(journal.audit(id)).calls.at(0).granted.size() == 1);
}

}  // namespace tenter::test
