#include "run/meters.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <charconv>
#include <map>
#include <sstream>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <tenter/io/files.hpp>

#include "async/scope_exit.hpp"
#include "posix/regular_file.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

Duration read_clock(clockid_t clock) {
  timespec time{};
  return ::clock_gettime(clock, &time) == 0 ? Duration{nanoseconds_of(time)} : Duration{};
}

Duration duration_of(const timeval& time) {
  return std::chrono::seconds{time.tv_sec} + std::chrono::microseconds{time.tv_usec};
}

struct Process {
  pid_t id = 0;
  /// Of the children that it has waited for.
  Duration reaped_cpu{};
};

std::multimap<pid_t, Process> processes_by_parent() {
  std::multimap<pid_t, Process> all;
  std::error_code error;
  for (fs::directory_iterator at{"/proc", error}, end; !error && at != end; at.increment(error)) {
    const std::string name = at->path().filename();
    Process process;
    if (std::from_chars(name.data(), name.data() + name.size(), process.id).ec != std::errc{})
      continue;
    std::string stat;
    try {
      stat = read_regular_file(at->path() / "stat", 1024);
    } catch (const std::system_error&) {
      continue;  // It has just ended.
    }
    // "pid (name) state parent", eleven more fields, then the children's user and system ticks.
    std::istringstream fields{stat.substr(stat.rfind(')') + 1)};
    std::string skipped;
    pid_t parent = 0;
    fields >> skipped >> parent;
    for (int i = 0; i < 11; ++i) fields >> skipped;
    std::int64_t user = 0;
    std::int64_t system = 0;
    if (!(fields >> user >> system)) continue;
    process.reaped_cpu = (user + system) * Duration{1s} / ::sysconf(_SC_CLK_TCK);
    all.emplace(parent, process);
  }
  return all;
}

}  // namespace

Duration own_cpu() {
  return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

Duration descendants_cpu() {
  auto others = processes_by_parent();
  rusage reaped{};
  ::getrusage(RUSAGE_CHILDREN, &reaped);
  Duration total = duration_of(reaped.ru_utime) + duration_of(reaped.ru_stime);
  for (std::vector parents{::getpid()}; !parents.empty();) {
    const auto child = others.extract(parents.back());
    if (!child) {
      parents.pop_back();
      continue;
    }
    const auto [id, reaped_cpu] = child.mapped();
    if (clockid_t clock{}; ::clock_getcpuclockid(id, &clock) == 0) total += read_clock(clock);
    total += reaped_cpu;
    parents.push_back(id);
  }
  return total;
}

double machine_slowdown() {
  // Several of the scheduler's turns, since a thread that has just woken is favoured.
  constexpr Duration work = 25ms;
  const auto start = std::chrono::steady_clock::now();
  const Duration cpu = read_clock(CLOCK_THREAD_CPUTIME_ID);
  while (read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu < work) {
  }
  return std::max(1.0, 1.0 * (std::chrono::steady_clock::now() - start) / work);
}

class LoopMeter::Executor {
 public:
  Executor(asio::any_io_executor inner, std::shared_ptr<State> state) noexcept
      : inner_{std::move(inner)}, state_{std::move(state)} {}

  template <class Property>
  auto query(const Property& property) const noexcept
      -> decltype(asio::query(std::declval<const asio::any_io_executor&>(), property)) {
    return asio::query(inner_, property);
  }

  [[nodiscard]] Executor require(asio::execution::blocking_t::never_t property) const {
    return {asio::require(inner_, property), state_};
  }

  template <class Property>
    requires asio::can_prefer_v<const asio::any_io_executor&, Property>
  Executor prefer(const Property& property) const {
    return {asio::prefer(inner_, property), state_};
  }

  template <class Function>
  void execute(Function function) const {
    inner_.execute([state = state_, function = std::move(function)]() mutable {
      if (state->since != never) return std::move(function)();
      state->since = Clock::now();
      const ScopeExit stop{
          [&] { state->held += Clock::now() - std::exchange(state->since, never); }};
      std::move(function)();
    });
  }

  friend bool operator==(const Executor& left, const Executor& right) noexcept {
    return left.inner_ == right.inner_;
  }

 private:
  asio::any_io_executor inner_;
  std::shared_ptr<State> state_;
};

Task<> LoopMeter::run(Task<> task) {
  const asio::any_io_executor metered{Executor{co_await asio::this_coro::executor, state_}};
  co_await asio::co_spawn(metered, std::move(task), asio::use_awaitable);
}

Duration LoopMeter::held() const {
  return state_->held + (state_->since == never ? Duration{} : Clock::now() - state_->since);
}

}  // namespace tenter
