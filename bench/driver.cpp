// Tenter's driver for the benchmark. It uses the public API alone, with every default left on.
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include <tenter/tenter.hpp>

#include "flags.hpp"
#include "process.hpp"

namespace bench {
namespace {

using namespace tenter;
using Clock = std::chrono::steady_clock;

constexpr std::size_t result_bytes = 1024;

struct Counts {
  long sessions = 0;
  long tool_calls = 0;
  long hook_calls = 0;
  long closing_texts = 0;
};

Tool lookup_tool(Counts& counts) {
  return {"lookup",
          "Look up an item by key.",
          {{"type", "object"},
           {"properties", {{"key", {{"type", "string"}}}}},
           {"required", json::array{"key"}}},
          [&counts](const Invocation& call) -> Task<ToolResult> {
            ++counts.tool_calls;
            std::string text = std::string{call.string_arg("key")} + ": ";
            text.reserve(2 * result_bytes);
            while (text.size() < result_bytes) text += "lorem ipsum ";
            text.resize(result_bytes);
            co_return ToolResult::ok(std::move(text));
          },
          {.read_only = true}};
}

HookManager counting_hooks(int each, Counts& counts) {
  const auto count = [&counts](const Invocation& /*call*/) -> Task<> {
    ++counts.hook_calls;
    co_return;
  };
  HookManager hooks;
  for (int i = 0; i < each; ++i) {
    hooks.register_hook(before_tool("before_" + std::to_string(i), count));
    hooks.register_hook(after_tool("after_" + std::to_string(i), count));
  }
  return hooks;
}

Task<> run_session(Model& model, const ToolSet& tools, const SessionOptions& session,
                   const RunOptions& options) {
  AgentState state{"Look up every item.", session};
  const RunResult result = co_await run_agent(state, model, tools, options);
  if (result.status != RunStatus::completed) throw std::runtime_error{result.error};
}

/// How late a timer of 1 ms fires at worst, until all `sessions` have ended.
Task<> watch_loop(const Counts& counts, int sessions, Duration& longest) {
  constexpr std::chrono::milliseconds tick{1};
  while (counts.sessions < sessions) {
    const auto due = Clock::now() + tick;
    co_await sleep_for(tick);
    longest = std::max(longest, Clock::now() - due);
  }
}

std::unique_ptr<Model> model_of(const Flags& flags) {
  const ModelOptions options{
      .model = "scripted", .base_url = flags.text("--base-url"), .api_key = "dummy"};
  const std::string& api = flags.text("--api");
  if (api == "messages") return std::make_unique<MessagesModel>(options);
  if (api == "responses") return std::make_unique<ResponsesModel>(options);
  require(api == "chat", "--api is chat, messages or responses");
  return std::make_unique<ChatCompletionsModel>(options);
}

void run(const Flags& flags) {
  require(!flags.text("--base-url").empty(), "give the scripted model's --base-url");
  const std::string& journal = flags.text("--journal");
  require(journal == "memory" || journal == "sqlite" || journal == "unsigned",
          "--journal is memory, sqlite, or unsigned for SQLite without signatures");
  std::optional<Scratch> scratch;
  SessionOptions session;
  if (journal != "memory") {
    session.journal =
        Journal::sqlite(scratch.emplace().path() / "journal.db", {.enabled = journal == "sqlite"});
  }

  Counts counts;
  const auto model = model_of(flags);
  const ToolSet tools{lookup_tool(counts)};
  const HookManager hooks = counting_hooks(flags.number("--hooks"), counts);
  const PermissionGuard guard;
  EventEmitter events;
  events.subscribe([&](const Event& event) {
    if (event.type == EventType::text_delta && event.text == "done") ++counts.closing_texts;
  });
  const RunOptions options{.permission_guard = &guard,
                           .emitter = &events,
                           .hook_manager = &hooks,
                           .system_prompt = "You look things up.",
                           .limits = {.max_steps = flags.number("--steps") + 1}};

  asio::io_context loop{1};
  const int sessions = flags.number("--sessions");
  Duration longest_stall{};
  const bool watches = flags.text("--watch-loop") == "yes";
  if (watches) asio::co_spawn(loop, watch_loop(counts, sessions, longest_stall), rethrow);
  for (int left = sessions; left > 0; --left) {
    asio::co_spawn(loop, run_session(*model, tools, session, options),
                   [&](const std::exception_ptr& failure) {
                     rethrow(failure);
                     ++counts.sessions;
                   });
  }
  loop.run();

  require(counts.closing_texts == counts.sessions, "a closing text was not streamed");
  json::object report{{"sessions", counts.sessions},
                      {"tool_calls", counts.tool_calls},
                      {"hook_calls", counts.hook_calls}};
  if (watches)
    report["longest_stall_ms"] = std::chrono::duration<double, std::milli>{longest_stall}.count();
  std::cout << report << '\n';
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::run_main([&] {
    bench::run({{argv + 1, argv + argc},
                {{"--base-url", ""},
                 {"--api", "chat"},
                 {"--sessions", "1"},
                 {"--steps", "20"},
                 {"--hooks", "5"},
                 {"--journal", "memory"},
                 {"--watch-loop", "no"}}});
  });
}
