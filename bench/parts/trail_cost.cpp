// What the journal costs with many sessions, beside one with few. Works in a temporary folder.
#include <algorithm>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <fmt/format.h>

#include <tenter/tenter.hpp>

#include "../process.hpp"

namespace {

using namespace tenter;
using bench::require;
namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

constexpr int other_sessions = 100'000;
constexpr int rounds = 21;

double median(std::vector<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

template <class Work>
double milliseconds_of(Work work) {
  const auto start = Clock::now();
  work();
  return Milliseconds{Clock::now() - start}.count();
}

void run_all(std::vector<Task<>> tasks) {
  asio::io_context loop{1};
  for (Task<>& task : tasks) {
    asio::co_spawn(loop, std::move(task), bench::rethrow);
  }
  loop.run();
}

void run(Task<> task) {
  std::vector<Task<>> one;
  one.push_back(std::move(task));
  run_all(std::move(one));
}

Task<> store_sessions(Journal journal, Workspace workspace, int count, std::string* id = nullptr) {
  ScriptedModel model;
  model.calls("unknown").says("Done.");
  for (int i = 0; i < count; ++i) {
    AgentState state{"A task.", {.journal = journal, .workspace = workspace}};
    require((co_await run_agent(state, model, {})).status == RunStatus::completed, "a run failed");
    if (id) *id = state.session_id();
  }
}

Task<> list_sessions(fs::path file, fs::path workspace) {
  const Journal journal = Journal::sqlite(file);
  require((co_await journal.sessions()).size() == 100, "the list is short");
  require((co_await journal.sessions({.workspace = workspace})).size() == 1,
          "the session is missing");
}

Task<> resume_session(fs::path file, std::string id) {
  const AgentState state = co_await AgentState::resume(Journal::sqlite(file), id);
  require(state.messages().size() == 4, "the history is wrong");
}

void measure_journal(const fs::path& scratch, int others) {
  const fs::path file = scratch / fmt::format("journal-{}.db", others);
  const Workspace own{scratch / "tree"};
  std::string id;
  {
    const Journal journal = Journal::sqlite(file);
    run(store_sessions(journal, own, 1, &id));
    const int at_once = std::min(others, 1000);
    std::vector<Task<>> fillers;
    fillers.reserve(at_once);
    for (int i = 0; i < at_once; ++i)
      fillers.push_back(store_sessions(journal, Workspace{scratch}, others / at_once));
    run_all(std::move(fillers));
  }
  std::vector<double> listing;
  std::vector<double> resuming;
  for (int round = 0; round < rounds; ++round) {
    listing.push_back(milliseconds_of([&] { run(list_sessions(file, own.root())); }));
    resuming.push_back(milliseconds_of([&] { run(resume_session(file, id)); }));
  }
  fmt::print("With {:>6} other sessions: open and list {:.2f} ms, open and resume {:.2f} ms\n",
             others, median(listing), median(resuming));
}

}  // namespace

int main() {
  return bench::run_main([] {
    const bench::Scratch scratch;
    fs::create_directory(scratch.path() / "tree");
    for (const int others : {100, other_sessions}) measure_journal(scratch.path(), others);
  });
}
