#include "process/process_table.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <csignal>
#include <filesystem>
#include <map>
#include <thread>
#include <vector>

#include <fmt/format.h>

#include <tenter/io/files.hpp>
#include <tenter/io/strings.hpp>

namespace tenter {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// A fork bomb can outrun any number of sweeps; the sandbox is what contains one.
constexpr int max_kill_sweeps = 16;
constexpr int max_waits_for_marked = 500;
constexpr std::size_t max_environment_bytes = std::size_t{8} << 20U;

pid_t parse_pid(std::string_view text) {
  pid_t pid = 0;
  std::from_chars(text.data(), text.data() + text.size(), pid);
  return pid;
}

std::vector<pid_t> all_processes() {
  std::vector<pid_t> pids;
  std::error_code error;
  for (fs::directory_iterator at{"/proc", error}, end; !error && at != end; at.increment(error)) {
    if (const pid_t pid = parse_pid(at->path().filename().native())) pids.push_back(pid);
  }
  return pids;
}

/// The last process id that the kernel gave out, or 0 if it does not say.
pid_t newest_process() {
  const Descriptor file{::open("/proc/sys/kernel/ns_last_pid", O_RDONLY | O_CLOEXEC)};
  std::array<char, 16> digits{};
  return ::read(file.get(), digits.data(), digits.size() - 1) > 0 ? parse_pid(digits.data()) : 0;
}

pid_t parent_of(pid_t pid) {
  const Descriptor file{::open(fmt::format("/proc/{}/stat", pid).c_str(), O_RDONLY | O_CLOEXEC)};
  std::array<char, 512> buffer;
  const auto count = ::read(file.get(), buffer.data(), buffer.size());
  if (count <= 0) return 0;
  // "pid (name) state parent ...", where the name may hold any character.
  std::string_view fields{buffer.data(), static_cast<std::size_t>(count)};
  fields.remove_prefix(fields.rfind(')') + 1);
  for (int skipped = 0; skipped < 2; ++skipped) take_field(fields, " ");
  return parse_pid(fields);
}

/// False also for a process that has ended, or is not ours to read.
bool was_started_with(pid_t pid, std::string_view entry) {
  const Descriptor file{::open(fmt::format("/proc/{}/environ", pid).c_str(), O_RDONLY | O_CLOEXEC)};
  try {
    return file && ('\0' + file.read_all(max_environment_bytes)).find('\0' + std::string{entry}) !=
                       std::string::npos;
  } catch (const std::system_error&) {
    return false;
  }
}

}  // namespace

std::set<pid_t> family_of(pid_t leader) {
  std::multimap<pid_t, pid_t> children;
  std::vector<pid_t> unvisited;
  for (const pid_t pid : all_processes()) {
    if (::getsid(pid) == leader) {
      unvisited.push_back(pid);
    } else {
      children.emplace(parent_of(pid), pid);
    }
  }
  std::set<pid_t> family;
  while (!unvisited.empty()) {
    const pid_t pid = unvisited.back();
    unvisited.pop_back();
    if (!family.insert(pid).second) continue;
    for (auto [at, end] = children.equal_range(pid); at != end; ++at) {
      unvisited.push_back(at->second);
    }
  }
  return family;
}

void kill_session(pid_t leader) {
  if (leader <= 1) return;  // To kill(), 0 is our own group and -1 is every process.
  ::kill(-leader, SIGKILL);
  if (newest_process() == leader) return;  // It started nothing, and a sweep is dear.
  std::set<pid_t> killed{leader};
  for (int sweep = 0; sweep < max_kill_sweeps; ++sweep) {
    const std::size_t before = killed.size();
    for (const pid_t pid : all_processes()) {
      if (::getsid(pid) == leader && killed.insert(pid).second) ::kill(pid, SIGKILL);
    }
    if (killed.size() == before) return;
  }
}

bool kill_marked(std::string_view entry) {
  for (int waits = 0; waits < max_waits_for_marked; ++waits) {
    std::set<pid_t> sessions;
    for (const pid_t pid : all_processes()) {
      // In this order, because a process that is starting is still in its parent's session.
      const pid_t session = was_started_with(pid, entry) ? ::getsid(pid) : 0;
      if (session > 1 && session != ::getsid(0)) sessions.insert(session);
    }
    if (sessions.empty()) return true;
    for (const pid_t session : sessions) kill_session(session);
    std::this_thread::sleep_for(10ms);
  }
  return false;
}

}  // namespace tenter
