// A guard from scratch. It needs no model to try out: a tool's name and arguments are enough.
#include <iostream>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_future.hpp>

#include <tenter/tenter.hpp>

using namespace tenter;

Hook guard_package_json() {
  return before_tool("no_package_json",
                     [](const BeforeToolContext& call) {
                       for (const ResolvedPath& file : call.effects().writes) {
                         if (file.real.filename() == "package.json")
                           return Verdict::skip("Use npm or pnpm.");
                       }
                       return Verdict::proceed();
                     },
                     {.on_failure = OnFailure::block, .guard = true});
}

Task<> try_it() {
  HookManager hooks;
  hooks.register_hook(guard_package_json());
  for (const char* path : {"src/index.js", "src/../package.json"}) {
    const Decision decision = co_await hooks.execute_before_tool("write_file", {{"path", path}});
    std::cout << path << ": " << (decision.skipped() ? decision.text : "runs") << '\n';
  }
}

int main() {
  asio::io_context loop;
  auto done = asio::co_spawn(loop, try_it(), asio::use_future);
  loop.run();
  done.get();
}
