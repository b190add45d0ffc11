#include "run/samples.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <sstream>

#include <fmt/format.h>

#include "async/blocking.hpp"
#include "changes/step_changes.hpp"
#include "core/calls.hpp"
#include "posix/regular_file.hpp"
#include "replay/kept_changes.hpp"
#include "sandbox/temp_folders.hpp"
#include "session/session.hpp"
#include "snapshots/workspace_lock.hpp"
#include "store/memory_store.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

Change::Version version_with(std::string_view bytes, const fs::path& file) {
  if (bytes.empty()) return {};
  Change::Version version{S_IFREG | 0644U, bytes.size(), file};
  open_private_file(file, O_TRUNC).write_all(bytes);
  return version;
}

std::string numbered_lines(std::size_t count, std::string_view word) {
  std::string text;
  for (std::size_t line = 1; line <= count; ++line)
    text += fmt::format("{0:6}\tconst {1}_{0} = total({0});\n", line, word);
  return text;
}

SampleCall sample_of(const PastCall& past) {
  const Outcome outcome = past.outcome.value_or(Outcome::ok);
  SampleCall call{
      past.request().name,
      arguments_of(past.request().arguments),
      {.outcome = outcome,
       .text = std::string{past.result},
       .decided_by = past.decision.value().decided_by,
       .ran = past.started.has_value(),
       .decider = past.decider},
      past.decision.value().needs_approval ||
          std::ranges::count(past.hooks, Timing::permission_request, &HookTrace::timing) > 0};
  for (const PastConnection& made : past.connections) {
    call.connections.push_back(
        {made.connection.host, static_cast<std::uint16_t>(made.connection.port)});
  }
  return call;
}

/// Goes through a session's records, because which call a change set belongs to is in their fold.
class StoredSamples {
 public:
  StoredSamples(const std::string& id, const record::Opened& opened, const Store& store)
      : session_{JournalStore::of(dry_run_journal({})), opened},
        kept_{store, id},
        samples_{.name = "session " + id, .tenant = opened.tenant, .metadata = opened.metadata} {}

  void add(const Record& stored) {
    const Record& record = stored.unwrapped().second;
    if (record.as<record::Opened>() || record.as<record::Moved>()) return;
    session_.add(stored.body);
    if (const auto* prompt = stored.as<record::Prompt>())
      add_event(Timing::user_prompt_submit, prompt->message->text);
    if (const auto* reply = stored.as<record::Replied>(); reply && !reply->by_user) {
      add_event(Timing::after_model, reply->message->text);
      if (reply->message->calls.empty()) add_event(Timing::stop, reply->message->text);
    }
  }

  Task<> add(const PastCall& past) {
    if (!past.decision || past.decider == Decider::validation) co_return;
    samples_.have_secrets |= past.request().arguments != past.reply->shown_args(past.index);
    SampleCall call = sample_of(past);
    std::optional<Session> child;
    if (past.child != 0) child.emplace(session_, past.child);
    const Author author = author_of(child ? *child : session_, past.index);
    co_await slow_blocking([&] {
      add_changes(author, past.changes, call);
      for (const PastChanges& later : past.later_changes)
        add_changes({{}, later.root_step, Author::background}, later, call);
    });
    samples_.calls.push_back(std::move(call));
  }

  BenchSamples take() { return std::move(samples_); }

 private:
  void add_event(Timing timing, const std::string& text) {
    samples_.events.push_back({timing, {}, text});
  }

  void add_changes(const Author& author, const PastChanges& past, SampleCall& call) {
    if (past.applied.empty()) return;
    auto found = kept_.take(author, past);
    if (found && found->lost_file.empty() && !found->list.changes.empty())
      call.changes.push_back({std::move(found->list.changes), std::move(found->list.original)});
  }

  Session session_;
  KeptChanges kept_;
  BenchSamples samples_;
};

}  // namespace

std::vector<std::string> subagents_for(std::span<const Hook> hooks, Timing timing) {
  std::vector<std::string> names;
  for (const Hook& hook : hooks) {
    if (hook.timing() != timing) continue;
    std::istringstream alternatives{hook.options().matcher};
    for (std::string name; std::getline(alternatives, name, '|');) {
      // What is left of a simple pattern, such as `^review.*`, matches it.
      std::erase_if(name, [](char c) {
        return std::string_view{"^$().*+?\\ "}.find(c) != std::string_view::npos;
      });
      if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  if (names.empty()) names.emplace_back("general-purpose");
  return names;
}

bool hold_secrets(const BenchSamples& samples, const Redactor& redactor) {
  const auto in_text = [&](const std::string& text) { return redactor(text) != text; };
  const auto in_change = [&](const Change& change) {
    return in_text(change.before().read()) || in_text(change.after().read());
  };
  const auto in_call = [&](const SampleCall& call) {
    return in_text(json::serialize(call.args)) || in_text(call.result.text) ||
           std::ranges::any_of(call.changes, [&](const SampleChanges& list) {
             return std::ranges::any_of(list.changes, in_change);
           });
  };
  return std::ranges::any_of(samples.calls, in_call) ||
         std::ranges::any_of(samples.events, in_text, &SampleEvent::text);
}

SampleMaker::~SampleMaker() {
  if (!folder_.empty()) remove_tree(folder_);
}

std::string SampleMaker::word_for(std::size_t number) const {
  return fmt::format("{}{}", run_, number);
}

std::vector<SampleChanges> SampleMaker::change_of(const std::string& path, std::string_view before,
                                                  std::string_view after) {
  if (folder_.empty()) folder_ = process_temp_folders().of(nullptr) / run_;
  const Change change{{path, version_with(before, folder_ / "before" / path),
                       version_with(after, folder_ / "after" / path)}};
  // Text that was made up is nobody's only copy.
  return {{{change}, [](const Change& /*change*/) { return Original{false}; }}};
}

SampleCall SampleMaker::call(std::size_t number) {
  const std::string word = word_for(number);
  // No such file exists, since an `after_tool` hook may well act on it.
  const auto file = [&](std::string_view type) {
    return fmt::format("tenter-bench-{}.{}", word, type);
  };
  const auto ok = [](std::string text) { return CallResult{.text = std::move(text)}; };
  const auto ended = [](int code, std::string text) {
    return CallResult{.outcome = code == 0 ? Outcome::ok : Outcome::error,
                      .text = std::move(text),
                      .details = {.exit_code = code}};
  };
  const std::string code = fmt::format("const {}_1 = 1;\n", "v" + word);
  switch (number % kinds) {
    case 0:
      return {"run_command",
              {{"command", "git status --short " + file("md")}},
              ended(0, "?? " + file("md") + '\n')};
    case 1:
      return {"read_file", {{"path", file("txt")}}, ok(numbered_lines(20, word))};
    case 2:
      return {"search", {{"pattern", word}}, ok(fmt::format("{}:1:{}\n", file("md"), word))};
    case 3:
      return {"list_files", {{"pattern", "*" + word + "*"}}, ok(file("md") + '\n')};
    case asking_kind:
      return {"run_command",
              {{"command", "make -j2 && ./run-tests --only " + word + " | tail -n 20"}},
              ended(1, word + " failed\n12 passed\n"),
              true};
    case 5:
      return {"write_file",
              {{"path", file("js")}, {"content", code}},
              ok("Wrote " + file("js")),
              true,
              {},
              change_of(file("js"), {}, code)};
    case 6:
      return {"patch_file",
              {{"path", file("py")}, {"old_string", "hello"}, {"new_string", word}},
              ok("Patched " + file("py")),
              true,
              {},
              change_of(file("py"), "# hello\n", "# " + word + '\n')};
    case 7:
      return {"run_command",
              {{"command", "curl -sS https://" + word + ".example.invalid/health"}},
              ended(0, word + " is up\n"),
              true,
              {{word + ".example.invalid"}}};
    case 8:
      return {"web_fetch",
              {{"url", "https://docs." + word + ".example.invalid/"}},
              ok("# " + word + "\n\nA page.\n"),
              true,
              {{"docs." + word + ".example.invalid"}}};
    default:
      return {"read_file", {{"path", file("ts")}}, ok(numbered_lines(200, word))};
  }
}

SampleEvent SampleMaker::event(Timing timing, std::size_t number) const {
  const auto one_of = [&](std::initializer_list<const char*> subjects) {
    return std::data(subjects)[number % subjects.size()];
  };
  const std::string word = word_for(number);
  switch (timing) {
    case Timing::session_start:
      return {timing, one_of({"startup", "resume", "compact"})};
    case Timing::session_end:
      return {timing, one_of({"other", "prompt_input_exit", "clear"})};
    case Timing::notification:
      return {timing, "permission_prompt", "Tenter needs your permission to use run_command"};
    case Timing::pre_compact:
    case Timing::post_compact:
      return {timing, one_of({"auto", "manual"}), "The test " + word + " matters."};
    case Timing::before_model:
      return {timing};
    case Timing::user_prompt_submit:
    case Timing::subagent_start:
      return {timing, {}, "Find out why the test " + word + " fails."};
    default:
      return {timing, {}, "The test " + word + " passes now."};
  }
}

Task<BenchSamples> stored_samples(Journal journal, std::string session_id, Snapshots snapshots) {
  const StoredSession stored = co_await JournalStore::of(journal)->read(session_id);
  if (!stored.damage.empty())
    throw std::runtime_error{"the session is damaged: " + stored.damage + "; see tenter audit"};
  const std::vector<Record>& records = stored.records;
  record::Opened opened;
  for (const Record& record : records) {
    if (const auto* first = record.as<record::Opened>()) opened = *first;
    if (const auto* moved = record.as<record::Moved>()) opened.workspace = moved->workspace;
  }
  // A session without a workspace has no snapshots, so any store will do.
  WorkspaceLock unlocked{snapshots, opened.workspace.empty() ? "/" : opened.workspace};
  StoredSamples samples{session_id, opened, unlocked.store()};
  std::size_t fed = 0;
  for (const PastCall& call : past_calls_in(records)) {
    while (fed < call.position) samples.add(records[fed++]);
    co_await samples.add(call);
  }
  while (fed < records.size()) samples.add(records[fed++]);
  co_return samples.take();
}

}  // namespace tenter
