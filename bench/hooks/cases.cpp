#include "cases.hpp"

#include <fstream>

#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <tenter/tenter.hpp>

#include "../require.hpp"

namespace bench {
namespace {

using namespace tenter;
using namespace std::chrono_literals;
using Effect = HookCase::Effect;
using Type = ExternalHookSpec::Type;

Task<Verdict> proceed(const Invocation& /*call*/) {
  co_return Verdict::proceed();
}

Task<Verdict> skip(const Invocation& /*call*/) {
  co_return Verdict::skip("Not today.");
}

Task<Verdict> fail(const Invocation& /*call*/) {
  throw std::runtime_error{"broken"};
  co_return Verdict::proceed();
}

}  // namespace

Task<> yield() {
  co_await asio::post(co_await asio::this_coro::executor, asio::use_awaitable);
}

std::vector<HookCase> hook_cases(const CaseSetup& setup) {
  const Workspace workspace{setup.folder};
  std::ofstream{setup.folder / "notes.txt"} << "Notes.\n";
  const auto command = [directory = workspace.resolve(".")] {
    const std::string text = "git status --short && npm test";
    return Invocation{
        "run_command", {{"command", text}}, {.commands = {text}, .directory = directory}};
  };
  const auto write = [file = workspace.resolve("notes.txt")] {
    return Invocation{"write_file", {{"path", "notes.txt"}}, {.writes = {file}}};
  };
  const auto external = [&](Type type, std::string target) {
    return setup.external.make_hook(
        {.event = "PreToolUse", .type = type, .target = std::move(target)});
  };
  std::vector<HookCase> cases{
      {"plain", before_tool("plain", [](const Invocation&) { return Verdict::proceed(); })},
      {"immediate", before_tool("immediate", proceed)},
      {"suspending", before_tool("suspending", [](const Invocation&) { return yield(); })},
      {"skipping", before_tool("skipping", skip), {}, Effect::skips},
      {"throwing", before_tool("throwing", fail), {}, Effect::fails},
      {"timed-out",
       before_tool("late", [](const Invocation&) { return sleep_for(1h); }, {.timeout = 1ms}),
       {},
       Effect::times_out},
      {"risk_guard", risk_guard_hook(), command},
      {"protect_paths", protect_paths_hook({{"package.json"}}), write},
      {"auto_format", auto_format_hook({{"*.txt", {"true"}}}, {.sandbox = Sandbox::none()}), write},
      {"redact_secrets", redact_secrets_hook()},
      {"audit_log, memory", audit_log_hook(std::make_shared<AuditLog>())},
      {"audit_log, file", audit_log_hook(setup.folder / "audit.jsonl")},
      {"command", external(Type::command, "/bin/true")},
      {"worker", external(Type::worker, "exec node '" TENTER_EXAMPLE_HOOKS "/worker.mjs'")},
  };
  if (!setup.url.empty()) cases.push_back({"http", external(Type::http, setup.url)});
  return cases;
}

HookManager chain_of(const HookCase& kind, int length) {
  HookManager chain;
  for (int left = length; left > 0; --left) {
    const bool must_pass = kind.effect == Effect::skips && left > 1;
    chain.register_hook(must_pass ? before_tool("immediate", proceed) : kind.hook);
  }
  return chain;
}

void verify(const HookCase& kind, const HookManager& chain, std::uint64_t calls) {
  const auto if_it = [&](Effect effect) { return kind.effect == effect ? calls : 0; };
  for (const HookStats& stats : chain.stats()) {
    if (stats.timing == Timing::before_apply) continue;  // These calls change no file.
    require(stats.calls == calls, "a hook did not run once for each call");
    require(stats.skips == (stats.name == "skipping" ? calls : 0), "the count of skips is wrong");
    require(stats.timeouts == if_it(Effect::times_out), "the count of timeouts is wrong");
    require(stats.failures == stats.timeouts + if_it(Effect::fails), "a hook failed");
  }
}

}  // namespace bench
