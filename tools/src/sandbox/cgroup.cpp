#include "sandbox/cgroup.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <thread>

#include <tenter/io/random.hpp>
#include <tenter/io/strings.hpp>

#include "posix/regular_file.hpp"

// The files are those of the kernel's Documentation/admin-guide/cgroup-v2.rst.
namespace tenter {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::size_t max_control_file_bytes = 4096;
constexpr int max_removal_tries = 100;

bool set(const fs::path& file, std::string_view value) {
  const Descriptor opened{::open(file.c_str(), O_WRONLY | O_CLOEXEC)};
  return ::write(opened.get(), value.data(), value.size()) > 0;
}

bool has_counted(const fs::path& file, std::string_view event) {
  const std::string text = read_regular_file(file, max_control_file_bytes);
  return std::ranges::any_of(lines_of(text), [&](std::string_view line) {
    return take_field(line, " ") == event && line != "0";
  });
}

bool is_delegated(const fs::path& folder) {
  return std::ranges::any_of(
      std::array{"user.delegate", "trusted.delegate"}, [&](const char* mark) {
        char value = 0;
        return ::getxattr(folder.c_str(), mark, &value, 1) == 1 && value == '1';
      });
}

/// Empty if there is none.
fs::path prepare_delegated_folder() {
  const std::string membership = read_regular_file("/proc/self/cgroup", max_control_file_bytes);
  if (!membership.starts_with("0::/")) return {};
  const fs::path own = fs::path{"/sys/fs/cgroup"} / trimmed(std::string_view{membership}.substr(4));
  const fs::path folder = is_delegated(own) ? own : own.parent_path();
  // A user's whole service manager is delegated too, but not to us.
  if (!is_delegated(folder) || folder.filename().native().starts_with("user@")) return {};
  // A cgroup that hands controllers down can have no process of its own.
  if (folder == own) {
    ::mkdir((own / "main").c_str(), 0755);
    set(own / "main/cgroup.procs", "0");
  }
  return set(folder / "cgroup.subtree_control", "+memory +pids") ? folder : fs::path{};
}

}  // namespace

std::unique_ptr<Cgroup> Cgroup::make(std::uint64_t memory_bytes, std::uint64_t processes) {
  static const fs::path delegated = prepare_delegated_folder();
  if (delegated.empty()) return nullptr;
  const fs::path folder = delegated / ("command-" + random_id(12));
  if (::mkdir(folder.c_str(), 0755) != 0) return nullptr;
  auto made = std::make_unique<Cgroup>(folder);
  set(folder / "memory.swap.max", "0");
  const bool works = set(folder / "memory.max", std::to_string(memory_bytes)) &&
                     set(folder / "memory.oom.group", "1") &&
                     set(folder / "pids.max", std::to_string(processes));
  return works ? std::move(made) : nullptr;
}

Cgroup::Cgroup(fs::path folder)
    : folder_{std::move(folder)},
      members_{::open((folder_ / "cgroup.procs").c_str(), O_WRONLY | O_CLOEXEC)} {}

Cgroup::~Cgroup() {
  // Its processes have been killed, and take a moment to go.
  for (int tries = 0; ::rmdir(folder_.c_str()) != 0 && errno == EBUSY && tries < max_removal_tries;
       ++tries)
    std::this_thread::sleep_for(2ms);
}

bool Cgroup::enter() const {
  return ::syscall(SYS_write, members_.get(), "0", 1) == 1;
}

bool Cgroup::ran_out_of_memory() const {
  return has_counted(folder_ / "memory.events", "oom");
}

bool Cgroup::ran_out_of_processes() const {
  return has_counted(folder_ / "pids.events", "max");
}

}  // namespace tenter
