#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "commands/check_line.hpp"
#include "commands/dry_run.hpp"
#include "commands/policy_commands.hpp"
#include "program/exit_code.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

using Action = CheckedCall::Action;

constexpr std::size_t max_line_bytes = std::size_t{16} << 20U;

/// A file of lines, or stdin.
class Input {
 public:
  /// Empty: stdin.
  explicit Input(std::string file) : file_{std::move(file)} {
    if (file_.empty()) return;
    owned_.reset(std::fopen(file_.c_str(), "rbe"));
    if (!owned_) throw_unreadable();
  }

  /// The next that is neither blank nor a comment. It reads no further than the line's end, so that
  /// a program can converse with us.
  bool read(std::string& line) {
    while (read_any(line)) {
      ++number_;
      if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
      const std::string_view text = trimmed(line);
      if (!text.empty() && !text.starts_with("//")) return true;
    }
    return false;
  }

  [[nodiscard]] const std::string& file() const { return file_; }
  [[nodiscard]] std::size_t number() const { return number_; }
  [[nodiscard]] std::string name() const { return file_.empty() ? "stdin" : file_; }
  [[nodiscard]] std::string place() const {
    return file_.empty() ? fmt::format("call on line {}", number_)
                         : fmt::format("{}:{}", file_, number_);
  }
  /// A program that converses may turn out to have no call.
  [[nodiscard]] bool may_be_empty() const {
    struct stat status{};
    return file_.empty() && ::fstat(STDIN_FILENO, &status) == 0 && !S_ISREG(status.st_mode);
  }

 private:
  struct Close {
    void operator()(std::FILE* open) const { std::ignore = std::fclose(open); }
  };

  bool read_any(std::string& line) const {
    std::FILE* stream = owned_ ? owned_.get() : stdin;
    line.clear();
    for (int byte = std::getc(stream); byte != '\n'; byte = std::getc(stream)) {
      if (byte == EOF && std::ferror(stream) != 0) throw_unreadable();
      if (byte == EOF) return !line.empty();
      if (byte == 0) throw UsageError{name() + " is UTF-16 or binary; save it as UTF-8"};
      line += static_cast<char>(byte);
      if (line.size() > max_line_bytes)
        throw UsageError{"a line of " + name() + " is larger than 16 MiB; give one call a line"};
    }
    return true;
  }

  [[noreturn]] void throw_unreadable() const {
    throw UsageError{fmt::format("cannot read {} ({}); check the path and its permissions", name(),
                                 std::generic_category().message(errno))};
  }

  std::string file_;
  std::unique_ptr<std::FILE, Close> owned_;
  std::size_t number_ = 0;
};

struct Answer {
  PolicyDecision decision;
  /// What the line gets, beside the decision.
  json::object details;
  /// Why the decision is not the policy's own, so that no test may rest on it; or nothing.
  std::string flaw;
};

/// Whether the setting has no part in judging a call, its connections or its changes.
bool is_beside_policy(std::string_view key) {
  static const RE2 keys{
      R"((models?|prices|providers|contextTokens|systemPrompt|appendSystemPrompt|webhooks|auditLog|)"
      R"(format|mcpServers|hooks\.(Post\w+|Session\w+|Subagent\w+|UserPromptSubmit|Stop\w*|)"
      R"(PreCompact|Notification))(\W.*)?)"};
  return RE2::FullMatch(std::string{key}, keys);
}

Answer answer_to_call(DryRun& dry_run, const CheckLine& line, const HookObserver& observer) {
  const UserCall& call = line.call;
  const CheckedCall checked = dry_run.check(call.tool, call.args, observer);
  Answer answer{{checked.action, checked.decided_by, checked.reason}};
  if (checked.call.args() != call.args) answer.details["args"] = checked.call.args();
  if (checked.substituted) answer.details["substitute"] = true;
  // What follows its first lines is for a model.
  if (checked.decider == Decider::validation || checked.decider == Decider::none)
    answer.flaw = checked.reason.substr(0, checked.reason.find("\nCall it again"));
  // Such as a path from the machine of the test's writer.
  if (checked.decider == Decider::workspace && line.expected_by.empty()) {
    answer.flaw = fmt::format(
        R"(the call is refused whatever the policy says: {} To test that, add "expect_by": "workspace".)",
        checked.reason);
  }
  return answer;
}

Answer answer_to(DryRun& dry_run, const CheckLine& line) {
  // A hook that decides nothing may report after this has returned.
  const auto hooks = std::make_shared<std::vector<HookTrace>>();
  const HookObserver observer = [hooks](const HookReport& report) {
    hooks->push_back({.name = std::string{report.name},
                      .timing = report.timing,
                      .verdict = std::string{report.verdict},
                      .duration = report.duration,
                      .error = to_utf8(std::string{report.error}),
                      .shadow = report.shadow});
  };
  Answer answer;
  if (line.connection) {
    answer.decision = dry_run.check(line.call, *line.connection, observer);
  } else if (!line.changes.empty()) {
    answer.decision = dry_run.check(line.call, line.changes, observer);
  } else {
    answer = answer_to_call(dry_run, line, observer);
  }
  if (const auto& paths = answer.decision.rejected; !paths.empty())
    answer.details["rejected"] = json::array(paths.begin(), paths.end());

  json::array all;
  json::array failed;
  for (const HookTrace& hook : *hooks) {
    all.emplace_back(to_json(hook));
    if (hook.error.empty() || hook.shadow) continue;
    failed.push_back({{"name", hook.name}, {"error", hook.error}});
    answer.flaw = fmt::format("the hook \"{}\" failed: {}", hook.name, hook.error);
  }
  if (!failed.empty()) answer.details["failed_hooks"] = std::move(failed);
  answer.details["hooks"] = std::move(all);
  return answer;
}

bool meets(const PolicyDecision& decision, const CheckLine& test) {
  // To a test's writer, a hook that stops a call denies it.
  const bool is_expected =
      decision.action == test.expected || (decision.stops() && test.expected == Action::deny);
  return is_expected && (test.expected_by.empty() || test.expected_by == decision.decided_by);
}

std::string describe(Action action, const std::string& by) {
  return fmt::format("{}{}{}", to_string(action), by.empty() ? "" : " by ", by);
}

class Checker {
 public:
  explicit Checker(const CheckRequest& request) : dry_run_{request.settings, {}, request.shadow} {}

  void check(Input input) {
    bool is_empty = true;
    for (std::string text; !Screen::out().broken() && input.read(text); is_empty = false) {
      json::object out;
      if (!input.file().empty()) out = {{"file", to_utf8(input.file())}, {"line", input.number()}};
      try {
        check(parse_check_line(text, input.place(), dry_run_.tools(), !input.file().empty()),
              input.place(), out);
      } catch (const UsageError& error) {
        // It gets its line too, so that the answers stay in step with the calls.
        const std::string reason = to_utf8(error.what());
        out.insert({{"decision", "deny"}, {"decided_by", "input"}, {"reason", reason}});
        count_error(reason);
      }
      Screen::out().write_json(out);
    }
    if (is_empty && !input.may_be_empty() && !Screen::out().broken())
      count_error(input.name() + " has no calls; give one JSON object a line");
  }

  void count_error(std::string_view message) {
    report_error(dry_run_.policy().hooks().redacted(message));
    ++errors_;
  }

  [[nodiscard]] int finish() const {
    dry_run_.shadow().warn_of_left_out();
    if (passed_ + failed_ > 0) {
      Screen::err().write(fmt::format("Tests: {} passed, {} failed{}.\n", passed_, failed_,
                                      errors_ > 0 ? fmt::format(", {} in error", errors_) : ""));
    }
    if (errors_ > 0) return exit_usage;
    // With nobody to read the answers, the remaining tests were not run.
    return failed_ > 0 || (passed_ > 0 && Screen::out().broken()) ? exit_failure : exit_success;
  }

 private:
  void check(const CheckLine& line, const std::string& place, json::object& out) {
    Answer answer;
    try {
      answer = answer_to(dry_run_, line);
    } catch (const std::invalid_argument& invalid) {
      throw UsageError{fmt::format("{}: {}", place, invalid.what())};
    }
    const PolicyDecision& decision = answer.decision;
    out.insert({{"decision", to_string(decision.action)},
                {"decided_by", decision.decided_by},
                {"reason", to_utf8(decision.reason)}});
    out.insert(answer.details.begin(), answer.details.end());
    if (!line.expected) return;

    const bool is_whole = has_whole_policy();
    const bool passes = is_whole && answer.flaw.empty() && meets(decision, line);
    out.insert({{"expect", to_string(*line.expected)}, {"passed", passes}});
    const std::string test = line.name.empty() ? place : fmt::format("{}: {}", place, line.name);
    if (!answer.flaw.empty()) return count_error(fmt::format("{}: {}", test, answer.flaw));
    if (!is_whole) return;
    ++(passes ? passed_ : failed_);
    if (passes) return;
    report_error(dry_run_.policy().hooks().redacted(fmt::format(
        "{}: expected {}, but got {}{}{}", test, describe(*line.expected, line.expected_by),
        describe(decision.action, decision.decided_by), decision.reason.empty() ? "" : ": ",
        decision.reason)));
  }

  /// No test counts without it. The error is reported at the first.
  bool has_whole_policy() {
    if (has_whole_policy_) return *has_whole_policy_;
    const std::set<std::string> files = dry_run_.untrusted_files(is_beside_policy);
    if (!files.empty()) {
      count_error(
          fmt::format("no test counts, because the policy in {} is not trusted and so is left out; "
                      "add --trust, "
                      "or run tenter trust",
                      fmt::join(files, " and ")));
    }
    return has_whole_policy_.emplace(files.empty());
  }

  DryRun dry_run_;
  std::optional<bool> has_whole_policy_;
  std::size_t passed_ = 0;
  std::size_t failed_ = 0;
  std::size_t errors_ = 0;
};

}  // namespace

int check_command(const CheckRequest& request) {
  const bool takes_stored = request.all || !request.session.empty();
  if (takes_stored && !request.files.empty())
    throw UsageError{"give either files of calls, or --all or --session, and not both"};
  if (takes_stored) return check_stored_calls(request);
  if (request.only_changed || !request.since.empty() || !request.database.empty())
    throw UsageError{"--changed, --since and --database are for stored calls; add --all"};

  Checker checker{request};
  if (request.files.empty()) checker.check(Input{""});
  for (const std::string& file : request.files) {
    try {
      if (file.empty()) throw UsageError{"a file's name is empty"};
      checker.check(Input{file == "-" ? "" : file});
    } catch (const UsageError& unreadable) {
      checker.count_error(unreadable.what());
    }
  }
  return checker.finish();
}

}  // namespace tenter::app
