#include <cstdlib>
#include <fstream>
#include <iterator>
#include <system_error>

#include <tenter/runtime/events.hpp>
#include <tenter/testing/scripted_run.hpp>
#include <tenter/tools/standard_tools.hpp>

namespace tenter::testing {
namespace {

namespace fs = std::filesystem;

Workspace new_folder() {
  std::string name = fs::temp_directory_path() / "tenter-test-XXXXXX";
  if (!::mkdtemp(name.data())) throw std::system_error{errno, std::generic_category(), name};
  return Workspace{name};
}

}  // namespace

ScriptedRun::ScriptedRun(std::string tenant, Metadata metadata)
    : folder_{new Folder{new_folder()},
              [](const Folder* folder) {
                std::error_code left_behind;
                fs::remove_all(folder->workspace.root(), left_behind);
                delete folder;
              }},
      tools{standard_tools(workspace())},
      state{"", {{}, workspace(), std::move(tenant), std::move(metadata)}} {}

void ScriptedRun::write(const fs::path& path, std::string_view bytes) const {
  const fs::path file = workspace().root() / path;
  create_directories(file.parent_path());
  std::ofstream out{file, std::ios::binary};
  out.exceptions(std::ios::failbit | std::ios::badbit);
  out << bytes << std::flush;
}

std::optional<std::string> ScriptedRun::read(const fs::path& path) const {
  std::ifstream in{workspace().root() / path, std::ios::binary};
  if (!in) return std::nullopt;
  return std::string{std::istreambuf_iterator<char>{in}, {}};
}

RunResult ScriptedRun::run(std::string prompt) {
  if (!prompt.empty()) state.add_prompt(std::move(prompt));
  EventEmitter emitter;
  emitter.subscribe([this](const Event& event) { events.push_back(to_json(event)); });
  RunOptions all = options;
  all.emitter = &emitter;
  all.hook_manager = &hooks;
  RunResult result = loop.run(run_agent(state, model, tools, std::move(all)));
  calls = loop.run(state.journal().audit(state.session_id())).calls;
  return result;
}

}  // namespace tenter::testing
