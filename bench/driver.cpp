// Tenter's driver for compare.mjs. It uses the public API alone, with every default left on.
#include <sys/resource.h>

#include <iostream>
#include <map>
#include <string>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include <tenter/tenter.hpp>

namespace {

using namespace tenter;
using Flags = std::map<std::string, std::string>;

constexpr std::size_t result_bytes = 1024;

struct Counts {
  long sessions = 0;
  long tool_calls = 0;
  long hook_calls = 0;
  long closing_texts = 0;
};

Flags parse_flags(std::span<char*> words) {
  Flags flags{{"--base-url", ""},
              {"--sessions", "1"},
              {"--steps", "20"},
              {"--hooks", "5"},
              {"--journal", "memory"}};
  for (; words.size() >= 2 && flags.contains(words[0]); words = words.subspan(2))
    flags[words[0]] = words[1];
  if (!words.empty() || flags["--base-url"].empty() ||
      (flags["--journal"] != "memory" && flags["--journal"] != "sqlite")) {
    throw std::invalid_argument{
        "usage: --base-url URL --sessions N --steps S --hooks H [--journal memory|sqlite]"};
  }
  return flags;
}

Tool lookup_tool(Counts& counts) {
  return {"lookup",
          "Look up an item by key.",
          {{"type", "object"},
           {"properties", {{"key", {{"type", "string"}}}}},
           {"required", json::array{"key"}}},
          [&counts](const Invocation& call) -> Task<ToolResult> {
            ++counts.tool_calls;
            std::string text = std::string{call.string_arg("key")} + ": ";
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

void allow_many_connections() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

/// A folder on the disk that holds temporary files, for one run.
class Scratch {
 public:
  Scratch() {
    if (!::mkdtemp(path_.data())) throw std::runtime_error{"cannot create " + path_};
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] std::filesystem::path path() const { return path_; }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "tenter-bench-XXXXXX";
};

void run(const Flags& flags) {
  std::optional<Scratch> scratch;
  SessionOptions session;
  if (flags.at("--journal") == "sqlite")
    session.journal = Journal::sqlite(scratch.emplace().path() / "journal.db");

  Counts counts;
  ChatCompletionsModel model{
      {.model = "scripted", .base_url = flags.at("--base-url"), .api_key = "dummy"}};
  const ToolSet tools{lookup_tool(counts)};
  const HookManager hooks = counting_hooks(std::stoi(flags.at("--hooks")), counts);
  const PermissionGuard guard;
  EventEmitter events;
  events.subscribe([&](const Event& event) {
    if (event.type == EventType::text_delta && event.text == "done") ++counts.closing_texts;
  });
  const RunOptions options{.permission_guard = &guard,
                           .emitter = &events,
                           .hook_manager = &hooks,
                           .system_prompt = "You look things up.",
                           .limits = {.max_steps = std::stoi(flags.at("--steps")) + 1}};

  asio::io_context loop{1};
  for (int left = std::stoi(flags.at("--sessions")); left > 0; --left) {
    asio::co_spawn(loop, run_session(model, tools, session, options),
                   [&](const std::exception_ptr& error) {
                     if (error) std::rethrow_exception(error);
                     ++counts.sessions;
                   });
  }
  loop.run();

  if (counts.closing_texts != counts.sessions)
    throw std::runtime_error{"a closing text was not streamed"};
  std::cout << json::value{{"sessions", counts.sessions},
                           {"tool_calls", counts.tool_calls},
                           {"hook_calls", counts.hook_calls}}
            << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  try {
    allow_many_connections();
    run(parse_flags({argv + 1, argv + argc}));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
