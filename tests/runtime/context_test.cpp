#include <random>

#include "support/api_streams.hpp"

namespace tenter::test {
namespace {

constexpr const char* task = "Count the wombats.";

/// Counts four ASCII bytes, or one other character, as a token.
std::int64_t tokens_in(std::string_view text) {
  std::int64_t quarters = 0;
  for (const unsigned char byte : text) quarters += byte < 0x80 ? 1 : (byte & 0x40U) / 16;
  return quarters / 4;
}

/// A model with a context of its own. It makes a fixed list of calls, and checks what it is sent.
class StrictModel final : public Model {
 public:
  struct Seen {
    std::string text;
    std::int64_t tokens = 0;
  };

  std::unique_ptr<Conversation> open(const ConversationSetup& setup) override {
    std::string opening{setup.system_prompt};
    for (const ToolSpec& tool : setup.tools)
      opening += fmt::format("{}{}", tool.description, tool.schema);
    return std::make_unique<Line>(*this, std::move(opening), setup.tools.empty());
  }

  [[nodiscard]] std::int64_t largest() const {
    std::int64_t most = 0;
    for (const auto* list : {&requests, &summaries}) {
      for (const Seen& seen : *list) most = std::max(most, seen.tokens);
    }
    return most;
  }

  std::vector<std::vector<ToolCall>> steps;
  std::int64_t context = 1'000'000;
  bool reports_usage = true;
  /// It counts this many tokens where `tokens_in` counts one.
  std::int64_t density = 1;
  std::function<Reply()> summarise = [] { return Reply{.message = {.text = "GIST"}}; };

  std::vector<Seen> requests;
  std::vector<Seen> summaries;
  int refusals = 0;

 private:
  class Line final : public Conversation {
   public:
    Line(StrictModel& model, std::string opening, bool summarises)
        : model_{model}, opening_{std::move(opening)}, summarises_{summarises} {}

    Task<Reply> reply_to(History history, ReplyListener& /*listener*/) override {
      Seen seen{opening_ + text_of(history)};
      seen.tokens = tokens_in(seen.text) * model_.density;
      if (seen.tokens > model_.context) {
        ++model_.refusals;
        throw ModelError{ModelError::Kind::context_overflow, "too long"};
      }
      (summarises_ ? model_.summaries : model_.requests).push_back(seen);
      if (summarises_) co_return model_.summarise();

      const std::size_t step = model_.requests.size() - 1;
      Reply reply{.message = {.text = fmt::format("Step {}.", step)}};
      if (step < model_.steps.size()) reply.message.calls = model_.steps[step];
      if (model_.reports_usage) reply.usage = Usage{seen.tokens, 10};
      co_return reply;
    }

   private:
    static std::string text_of(History history) {
      std::string text;
      Strings unanswered;
      bool is_well_formed = history.front()->role == Role::user;
      for (const MessagePtr& message : history) {
        is_well_formed &= message->role == Role::tool
                              ? std::erase(unanswered, message->call_id) == 1
                              : unanswered.empty();
        text += "<message>" + message->text;
        for (const ToolCall& call : message->calls) {
          unanswered.push_back(call.id);
          text += call.name + call.arguments;
        }
      }
      REQUIRE((is_well_formed && unanswered.empty()));
      return text;
    }

    StrictModel& model_;
    std::string opening_;
    bool summarises_;
  };
};

struct LongRig : Rig {
  explicit LongRig(std::int64_t context_tokens) : manager{context_tokens} {
    options.context_manager = &manager;
    limits = {.max_steps = 1000, .token_budget = 1'000'000'000};
    state = AgentState{task};
    tools.add(
        {"emit", "", any_object(), [](const Invocation& call) -> Task<ToolResult> {
           co_return ToolResult::ok(fmt::format(
               "start {0} {1} end {0}", call.call_id(),
               repeat(call.string_arg("word"), call.args().at("times").to_number<std::size_t>())));
         }});
  }

  void add_step(const std::string& word, std::size_t times, int calls = 1) {
    auto& step = strict.steps.emplace_back();
    for (int i = 0; i < calls; ++i) {
      step.push_back({fmt::format("c{}-{}", strict.steps.size(), i), "emit",
                      json::serialize(json::object{{"word", word}, {"times", times}})});
    }
  }

  void add_steps(int count, std::size_t times, const std::string& word = "wombat ") {
    for (int i = 0; i < count; ++i) add_step(word, times);
  }

  RunResult go() { return run(strict); }
  bool compact_now(std::string instructions = {}) {
    return loop.run(compact(state, strict, tools, all_options(), std::move(instructions)));
  }

  ContextManager manager;
  StrictModel strict;
};

}  // namespace

TEST_CASE("a task outlasts compaction between a greeting and a word to go on") {
  LongRig rig{32'000};
  const std::string real_task = repeat("Mind the burrows. ", 700) + "THE END";
  rig.go();
  rig.state.add_prompt(real_task);
  rig.go();
  rig.state.add_prompt("Go on.");
  rig.go();
  REQUIRE(rig.compact_now());
  rig.state.add_prompt("More.");
  rig.go();
  CHECK_THAT(rig.strict.requests.back().text, has("GIST") && has(real_task));
}

TEST_CASE("a first prompt that is too long does not block the session, and its lesson lasts") {
  LongRig rig{128'000};
  rig.strict.context = 20'000;
  rig.state = AgentState{repeat("wombat ", 22'000)};
  CHECK(rig.go().status == RunStatus::failed);
  rig.state.add_prompt("Say hi.");
  CHECK(rig.go().status == RunStatus::completed);

  const auto refusals_in = [&](int prompts) {
    const int before = rig.strict.refusals;
    for (int i = 0; i < prompts; ++i) {
      rig.state.add_prompt(repeat("burrow ", 2000));
      REQUIRE(rig.go().status == RunStatus::completed);
    }
    return rig.strict.refusals - before;
  };
  refusals_in(8);
  CHECK(refusals_in(8) == 0);
}

TEST_CASE("compacting on request gives back the space of a long last answer") {
  LongRig rig{128'000};
  rig.model.says(repeat("A long answer. ", 1000));
  rig.run();
  REQUIRE(rig.compact_now());
  const json::object event = rig.events_of("compacted").at(0);
  CHECK(event.at("tokens_after").as_int64() < event.at("tokens_before").as_int64() / 2);
}

TEST_CASE("500 steps with large outputs stay inside the context") {
  const auto [word, reports_usage, density] = GENERATE(table<std::string, bool, int>(
      {{"wombat ", true, 1}, {"wombat ", true, 2}, {"袋熊", false, 1}}));
  LongRig rig{16'000};
  rig.strict.reports_usage = reports_usage;
  rig.strict.density = density;
  const ProjectRules rules = [&] {
    rig.workspace.write("AGENTS.md", "ROOT RULE");
    rig.workspace.write("sub/AGENTS.md", "SUB RULE");
    return ProjectRules{Workspace{rig.workspace.root()}};
  }();
  const std::string body = "SKILL " + repeat("body ", 400) + "END";
  const SkillSet skills{{Skill{"count", "Counts.", body}}};
  rig.options.project_rules = &rules;
  rig.options.skills = &skills;
  rig.strict.steps.push_back(
      {{"s", "load_skill", R"({"name":"count"})"}, {"l", "list_files", R"({"path":"sub"})"}});
  rig.add_steps(499, 600, word);

  CHECK(rig.go().steps == 501);
  CHECK(rig.strict.largest() <= 16'000);
  for (std::size_t step = 2; step <= 500; ++step) {
    const std::string& text = rig.strict.requests[step].text;
    for (const std::string& kept : {std::string{task}, "ROOT RULE"s, "SUB RULE"s, body,
                                    repeat(word, 600) + fmt::format(" end c{}-0", step)})
      REQUIRE(text.find(kept) != std::string::npos);
  }
  CHECK_THAT(rig.strict.requests.back().text, has("GIST"));
  CHECK_THAT(rig.strict.summaries.back().text, has("GIST") && has(task));
  const auto compactions = rig.events_of("compacted");
  CHECK(compactions.front().at("summary") == "");
  CHECK(compactions.size() < 260);
  CHECK(rig.strict.summaries.size() < 60);
  CHECK(rig.results().at(2).size() > 3000);
  CHECK(rig.loop.run(rig.state.journal().audit(rig.state.session_id())).calls.size() == 501);
}

TEST_CASE("steps of any shape stay inside the context, and keep their pairs") {
  const unsigned seed = GENERATE(range(1U, 7U));
  std::minstd_rand random{seed};
  const std::int64_t context = 3000L * seed;
  LongRig rig{context};
  rig.strict.summarise = [] { return Reply{.message = {.text = repeat("ramble ", 5000)}}; };
  for (int i = 0; i < 60; ++i) {
    const bool has_huge_arguments = random() % 12 == 0;
    rig.add_step(has_huge_arguments ? repeat("arg ", random() % 20'000) : "wombat 袋熊 ",
                 has_huge_arguments ? 0 : 1U << (random() % 14),
                 static_cast<int>(1 + random() % 6));
  }
  CHECK(rig.go().status == RunStatus::completed);
  CHECK(rig.strict.largest() <= context);
  CHECK_THAT(rig.strict.requests.back().text, has(task));
}

TEST_CASE("the server's count outweighs the text") {
  LongRig rig{20'000};
  rig.model.calls("list_files").calls("list_files");
  rig.model.replies({.message = {.calls = {{"c", "list_files", "{}"}}}, .usage = Usage{19'000, 10}})
      .says("Done.");
  CHECK(rig.run().text == "Done.");
  REQUIRE(rig.events_of("compacted").size() == 1);
  CHECK(rig.events_of("compacted")[0].at("step") == 3);
}

TEST_CASE("an overflow teaches the run the real limit") {
  LongRig rig{128'000};
  rig.strict.context = GENERATE(2500, 9000);
  rig.add_step("wombat ", 30'000);
  rig.add_steps(80, 400);
  CHECK(rig.go().steps == 82);
  CHECK(rig.strict.refusals > 0);
  CHECK(rig.strict.refusals < 15);
}

TEST_CASE("each server's way of saying overflow leads to a compaction") {
  const auto [provider, status, error] = GENERATE(table<std::string, int, std::string>({
      {"openai", 400,
       R"({"error":{"type":"exceed_context_size_error","message":"request (9000 tokens) exceeds the available context size (2048 tokens)."}})"},
      {"anthropic", 400,
       R"({"error":{"type":"invalid_request_error","message":"prompt is too long: 9000 tokens > 2048 maximum"}})"},
      {"responses", 200,
       R"({"type":"error","code":"context_length_exceeded","message":"This model's maximum context length is 2048 tokens."})"},
  }));
  const TestServer server{[&](const Request& request, Peer& peer) {
    if (request.body.size() < 8000)
      return any_api()({request.head, request.body, request.number == 0 ? 0U : 1U}, peer);
    status == 200 ? peer.stream("data: " + error + "\n\n") : peer.respond(status, error);
  }};
  LongRig rig{128'000};
  rig.hooks.register_hook(after_tool("swell", [](const AfterToolContext&) {
    return Amendment::replace(repeat("wombat ", 9000));
  }));
  CHECK(rig.run(*model_of(provider, {.model = "m", .base_url = server.url()})).text == "Done.");
  CHECK(server.requests().size() == 3);
  CHECK_THAT(server.requests().back().body, has("bytes omitted"));
}

TEST_CASE("an overflow that nothing can mend fails the run") {
  LongRig rig{128'000};
  rig.strict.context = 10;
  CHECK_THAT(rig.go().error, has("too long") && has("nothing is left to compact"));
  CHECK(rig.strict.refusals == 1);
}

TEST_CASE("a failed summary loses nothing") {
  LongRig rig{4000};
  rig.add_steps(80, 20);
  const auto works = rig.strict.summarise;
  const int kind = GENERATE(0, 1, 2, 3);
  rig.strict.summarise = [kind] {
    if (kind == 0) throw ModelError{ModelError::Kind::permanent, "boom"};
    if (kind == 1) return Reply{.message = {.text = " \n"}};
    return Reply{.message = {.text = "No"},
                 .stop = kind == 2 ? StopReason::length : StopReason::refusal};
  };

  CHECK_THAT(rig.go().error, has("the summary failed") && has("resume"));
  CHECK_THAT(rig.log.text(), has("the summary failed"));
  CHECK(rig.strict.summaries.size() < 10);
  CHECK_THAT(rig.strict.requests.back().text, has("start c1-0"));

  rig.strict.summarise = works;
  const std::size_t failed = rig.strict.summaries.size();
  CHECK(rig.go().status == RunStatus::completed);
  CHECK_THAT(rig.strict.summaries.at(failed).text, has("start c1-0"));
  CHECK(rig.strict.largest() <= 4000);
}

TEST_CASE("a summary that the output limit cuts off is asked for again, shorter") {
  LongRig rig{100'000};
  rig.add_steps(30, 200);
  rig.go();
  rig.strict.summarise = [&] {
    if (rig.strict.summaries.size() > 1) return Reply{.message = {.text = "GIST"}};
    return Reply{.message = {.text = repeat("wombat ", 200) + "and"}, .stop = StopReason::length};
  };
  CHECK(rig.compact_now());
  CHECK_THAT(rig.strict.summaries.at(1).text, has("at most 100 words"));
  CHECK(rig.events_of("compacted").at(0).at("summary") == "GIST");
}

TEST_CASE("a resumed session has the window that it was left with") {
  const Scratch folder;
  LongRig rig{5000};
  rig.state = AgentState{task, {.journal = Journal::sqlite(folder / "j.db")}};
  rig.add_steps(60, 200);
  rig.go();
  REQUIRE_FALSE(rig.strict.summaries.empty());
  const std::string last = rig.strict.requests.back().text;

  const std::string id = rig.state.session_id();
  rig.state = AgentState{"Another."};
  rig.state = rig.loop.run(AgentState::resume(Journal::sqlite(folder / "j.db"), id));
  CHECK(rig.state.messages().size() == 122);
  rig.manager.context_tokens = 100'000;
  rig.state.add_prompt("More.");
  rig.go();
  CHECK(rig.strict.requests.back().text == last + "<message>Step 60.<message>More.");
}

TEST_CASE("a long session moves to a small context in several summaries") {
  LongRig rig{1'000'000};
  rig.add_steps(60, 200);
  rig.go();
  rig.strict.context = rig.manager.context_tokens = 4000;
  rig.state.add_prompt("Now the koalas.");
  CHECK(rig.go().status == RunStatus::completed);
  CHECK(rig.strict.refusals == 0);
  CHECK(rig.strict.summaries.size() > 3);
  CHECK_THAT(rig.strict.requests.back().text, has(task) && has("Now the koalas.") && has("GIST"));
}

TEST_CASE("hooks hear of a compaction, add to it, and can stop it") {
  LongRig rig{100'000};
  CHECK_FALSE(rig.compact_now());
  rig.add_steps(3, 10);
  rig.go();
  bool objects = true;
  Strings heard;
  for (const Timing timing : {Timing::pre_compact, Timing::post_compact, Timing::session_start}) {
    rig.hooks.register_hook(
        session_hook(timing, std::string{to_string(timing)}, [&](const SessionContext& event) {
          heard.push_back(event.subject() + ' ' + event.text());
          return objects
                     ? Guidance::block("Not now.")
                     : Guidance{}.with_context("From " + std::string{to_string(event.timing())});
        }));
  }
  CHECK_THROWS_WITH(rig.compact_now(), has("pre_compact") && has("Not now."));
  CHECK(rig.strict.summaries.empty());

  objects = false;
  CHECK(rig.compact_now("Keep the dates."));
  CHECK(heard == Strings{"manual ", "manual Keep the dates.", "manual GIST", "compact "});
  CHECK_THAT(rig.strict.summaries.at(0).text,
             has("Keep the dates.") && has("From pre_compact") && has("Step 3."));
  rig.state.add_prompt("More.");
  rig.go();
  CHECK_THAT(rig.strict.requests.back().text,
             has("From session_start") && !has("From pre_compact") && !has("c1-0"));
}

TEST_CASE("cancelling during a summary leaves the session whole") {
  LongRig rig{4000};
  rig.add_steps(80, 20);
  rig.hooks.register_hook(
      session_hook(Timing::pre_compact, "stop", [&](const SessionContext&) -> Task<Guidance> {
        if (rig.events_of("run_started").size() == 1) rig.loop.cancel();
        co_await sleep_for(1ms);
        co_return Guidance{};
      }));
  CHECK(rig.go().status == RunStatus::cancelled);
  CHECK(rig.events_of("compacted").empty());
  CHECK(rig.go().status == RunStatus::completed);
}

TEST_CASE("a script keeps its place through a summary") {
  LongRig rig{3000};
  for (int i = 0; i < 60; ++i) rig.model.calls("emit", {{"word", "wombat "}, {"times", 20 + i}});
  rig.model.says("Done.");
  CHECK(rig.run().steps == 61);
  CHECK(rig.events_of("compacted").back().at("summary") != "");
}

}  // namespace tenter::test
