// The client that MCP's conformance suite drives. It gets a server's URL, and makes the calls that
// the scenario names, or else calls each tool once.
#include <cstdlib>
#include <iostream>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/json/parse.hpp>

#include <tenter/tools/mcp.hpp>

namespace {

using namespace tenter;

json::array calls_for(const std::vector<McpTool>& tools) {
  const char* context = std::getenv("MCP_CONFORMANCE_CONTEXT");
  const json::object given = json::parse(context ? context : "{}").as_object();
  if (given.contains("toolCalls")) return given.at("toolCalls").as_array();

  json::array calls;
  for (const McpTool& tool : tools) {
    json::object args;
    if (tool.name == "add_numbers") args = {{"a", 2}, {"b", 3}};
    if (tool.name == "valid_tool") args = {{"region", "north"}};
    if (tool.name.ends_with("_echo")) args = {{"schema", tools.front().input_schema}};
    calls.push_back({{"name", tool.name}, {"arguments", args}});
  }
  return calls;
}

Task<> exercise(McpServer server) {
  const std::vector servers{server};
  const McpStatus status = (co_await start_servers(servers)).at(0);
  for (const json::value& call : calls_for(status.tools)) {
    for (const McpTool& listed : status.tools) {
      if (call.at("name").as_string() != listed.name) continue;
      std::cout << (co_await listed.tool.call(call.at("arguments").as_object())).text << '\n';
    }
  }
  co_await close_servers(servers);
  // Validation could spare such a tool its call, and the scenario would not notice that it was
  // kept.
  for (const McpTool& listed : status.tools) {
    if (listed.name.starts_with("invalid_")) throw std::runtime_error{listed.name + " was kept"};
  }
  if (!status.error.empty()) throw std::runtime_error{status.error};
}

}  // namespace

int main(int argc, char** argv) try {
  boost::asio::io_context loop;
  boost::asio::co_spawn(loop, exercise(McpServer{{.name = "conformance", .url = argv[argc - 1]}}),
                        [](const std::exception_ptr& failure) {
                          if (failure) std::rethrow_exception(failure);
                        });
  loop.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
