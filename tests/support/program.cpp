#include "support/program.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace tenter::test {
namespace {

std::vector<char*> pointers_to(Strings& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::string call_of(const char* tool, const json::object& args) {
  return fmt::format(R"("tool": "{}", "args": {})", tool, json::serialize(args));
}

}  // namespace

Program::Program(Strings command, const ProgramOptions& options) {
  streams_.write("0", options.input);
  if (options.terminal) {
    terminal_ = ::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    ::unlockpt(terminal_);
  }
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (int stream = 0; stream < 3; ++stream) {
    const fs::path file =
        options.terminal ? ::ptsname(terminal_) : streams_ / std::to_string(stream);
    ::posix_spawn_file_actions_addopen(&actions, stream, file.c_str(), O_RDWR | O_CREAT, 0600);
  }
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

  Strings environment = options.environment;
  environment.push_back("PATH="s + std::getenv("PATH"));
  // Otherwise a race would go unseen in a program that the test kills.
  if (const char* races = std::getenv("TSAN_OPTIONS"))
    environment.push_back("TSAN_OPTIONS="s + races);
  const int error = ::posix_spawnp(&pid_, command[0].c_str(), &actions, &attributes,
                                   pointers_to(command).data(), pointers_to(environment).data());
  ::posix_spawn_file_actions_destroy(&actions);
  ::posix_spawnattr_destroy(&attributes);
  if (error != 0) throw std::system_error{error, std::generic_category(), command[0]};
}

Program::~Program() {
  if (pid_ != 0) {
    signal(SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }
  if (terminal_ >= 0) ::close(terminal_);
}

bool Program::read_terminal() {
  std::array<char, 4096> buffer{};
  const auto count = ::read(terminal_, buffer.data(), buffer.size());
  if (count > 0) screen_.append(buffer.data(), count);
  return count > 0;
}

void Program::expect(const std::string& text) {
  while (screen_.find(text, seen_) == std::string::npos && read_terminal()) {
  }
  REQUIRE_THAT(screen_.substr(seen_), has(text));
  seen_ = screen_.find(text, seen_) + text.size();
}

std::string Program::first_line() const {
  while (!streams_.read("1").ends_with('\n')) {
    siginfo_t ended{};
    ::waitid(P_PID, pid_, &ended, WEXITED | WNOHANG | WNOWAIT);
    if (ended.si_pid != 0) FAIL(streams_.read("2"));
    std::this_thread::sleep_for(2ms);
  }
  return streams_.read("1");
}

void Program::type(const std::string& keys) const {
  REQUIRE(::write(terminal_, keys.data(), keys.size()) == std::ssize(keys));
}

void Program::signal(int number) const {
  REQUIRE(pid_ > 0);
  ::kill(pid_, number);
}

Finished Program::finish() {
  while (terminal_ >= 0 && read_terminal()) {
  }
  int status = 0;
  ::waitpid(std::exchange(pid_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          screen_ + streams_.read("1"), streams_.read("2")};
}

std::string await_file(const fs::path& file) {
  while (!read_bytes(file).ends_with('\n')) std::this_thread::sleep_for(2ms);
  return read_bytes(file);
}

Strings Cli::scripted(const std::string& script, const Strings& flags) const {
  home.write("script.json", script);
  Strings command{TENTER_PROGRAM,
                  "run",
                  "Do the task.",
                  "--workspace",
                  workspace.root(),
                  "--model",
                  "script:" + (home / "script.json").string()};
  command.insert(command.end(), flags.begin(), flags.end());
  return command;
}

Finished Cli::run_script(const std::string& script, const Strings& flags) const {
  return Program{scripted(script, flags), options}.finish();
}

Finished Cli::tenter(Strings arguments) const {
  arguments.insert(arguments.begin(), TENTER_PROGRAM);
  arguments.insert(arguments.end(), {"--workspace", workspace.root()});
  return Program{arguments, options}.finish();
}

Strings Cli::sharing(Strings flags) const {
  const json::object sandbox{{"writable", json::array(1, json::value(shared.root().native()))}};
  home.write("sharing.json", json::serialize(json::object{{"sandbox", sandbox}}));
  flags.insert(flags.end(), {"--settings", home / "sharing.json"});
  return flags;
}

std::string Cli::latest() const {
  return text_at(json_lines(tenter({"sessions", "--json"}).out).at(0), "session_id");
}

std::string shell(const fs::path& folder, const std::string& script) {
  const Finished run = Program{{"bash", "-ec", "cd \"$0\"; " + script, folder}}.finish();
  INFO(run.err);
  REQUIRE(run.code == 0);
  return run.out;
}

std::string script_of(const Strings& calls) {
  std::string script = "[";
  for (const std::string& call : calls) script += R"({"calls": [{)" + call + "}]},";
  return script + R"({"text": "Done."}])";
}

std::string write_call(const std::string& path, const std::string& content) {
  return call_of("write_file", {{"path", path}, {"content", content}});
}

std::string command_call(const std::string& command) {
  return call_of("run_command", {{"command", command}});
}

}  // namespace tenter::test
