#include <malloc.h>

#include <csignal>
#include <ranges>

#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <fmt/format.h>

#include "assembly/assembly.hpp"
#include "assembly/small_pools.hpp"
#include "commands/serve_loop.hpp"
#include "commands/serve_setup.hpp"
#include "host_group.hpp"
#include "log/log.hpp"
#include "program/exit_code.hpp"
#include "program/hang_watch.hpp"
#include "program/loop_threads.hpp"
#include "program/spawn.hpp"
#include "server/http/listener.hpp"
#include "server/json_log.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

using namespace std::chrono_literals;

constexpr Duration tick = 50ms;
constexpr int ticks_between_rereads = 20;

/// Everything that `tenter serve` is made of. Making one finds the operator's mistakes. Its own
/// work is on the first loop.
class Server {
 public:
  /// Adds to `threads`, which has the first loop, as many as it needs.
  Server(std::deque<asio::io_context>& threads, const ServeRequest& request, JsonLog& log)
      : request_{with_limits(request)},
        listener_{threads.front(), request_.listen},
        signals_{threads.front()} {
    Agent first = agent_of(request_, root_, volume_, tracer_);
    const std::size_t count = loops_for(request_, first);
    const Journal journal = first.journal();
    if (count > 1) log.drop_repeats();
    // A tenant's sessions share its MCP servers, and those belong to one loop.
    const HostGroup& hosts =
        hosts_.emplace(journal, request_.limits, !policy_of(first).servers().empty());
    shared_.emplace(request_, root_.root(), listener_.host(), volume_watch_, keys_, metrics_,
                    hosts);
    loops_.emplace_back(threads.front().get_executor(), std::move(first), *shared_);
    while (loops_.size() < count) {
      loops_.emplace_back(threads.emplace_back(1).get_executor(),
                          agent_of(request_, root_, volume_, tracer_, journal), *shared_);
    }
    metrics_.set_loops(count);
    signals_.add(SIGINT);
    signals_.add(SIGTERM);
  }

  Task<> run() {
    for (ServeLoop& loop : loops_ | std::views::reverse)
      co_await run_on(loop.executor(), loop.start());
    listen();
    await_signal();
    for (int ticks = 1; signals_seen_ == 0; ++ticks) {
      co_await sleep_for(tick);
      metrics_.set_connections(listener_.connections());
      if (tracer_) metrics_.set_spans(tracer_->stats());
      if (volume_watch_) note_volume(volume_watch_->is_mounted());
      if (ticks % ticks_between_rereads != 0) continue;
      for (ServeLoop& loop : loops_) loop.reread_settings();
      if (!std::exchange(is_rereading_, true)) spawn(signals_.get_executor(), reread());
    }
    co_await drain();
    co_await listener_.stop();
  }

 private:
  void listen() {
    for (ServeLoop& loop : loops_)
      listener_.add_loop(loop.executor(), std::bind_front(&ServeLoop::handle, &loop));
    listener_.start();
    Screen::out().write(
        fmt::format("Listening on {}{}\n", listener_.url(),
                    generated_key_.empty() ? "" : " with the key " + generated_key_));
    if (volume_ && !generated_key_.empty())
      log_warning("only this node knows that key; give all nodes one --keys file or TENTER_TOKEN");
    if (listener_.is_exposed())
      log_warning("keys cross the network unencrypted; use --tls-cert, or a proxy that has TLS");
  }

  void await_signal() {
    signals_.async_wait([this](boost::system::error_code aborted, int /*signal*/) {
      if (aborted) return;
      ++signals_seen_;
      await_signal();
    });
  }

  /// A second signal cuts it short.
  Task<> drain() {
    log_info("draining for at most {} s", request_.drain_seconds);
    for (ServeLoop& loop : loops_) {
      loop.drain([this](std::exception_ptr failure) {
        asio::post(signals_.get_executor(), [this, failure = std::move(failure)] {
          if (failure) std::rethrow_exception(failure);
          ++loops_drained_;
        });
      });
    }
    for (bool is_patient = true; loops_drained_ < loops_.size() || is_rereading_;) {
      co_await sleep_for(5ms);
      if (signals_seen_ < 2 || !std::exchange(is_patient, false)) continue;
      for (ServeLoop& loop : loops_) loop.cut_drain_short();
    }
  }

  /// Follows the operator's files, and gives back the memory of a burst that is over.
  Task<> reread() {
    try {
      co_await in_small_pool([this] { keys_.reread(); });
    } catch (const std::exception& error) {
      log_error("the last good keys stay in force: {}", error.what());
    }
    try {
      if (co_await in_small_pool([this] { return listener_.reread_certificate(); }))
        log_info("a new certificate is in force for the connections that open from now on");
    } catch (const std::exception& error) {
      log_error("the last good certificate stays in force: {}", error.what());
    }
    if (shared_->runs.use_count() == 1 && shared_->has_run.exchange(false))
      co_await in_small_pool([] { ::malloc_trim(0); });
    is_rereading_ = false;
  }

  void note_volume(bool is_mounted) {
    if (std::exchange(was_mounted_, is_mounted) && !is_mounted)
      log_error("this node has lost sight of the workspace root, and takes no runs");
  }

  ServeRequest request_;
  Workspace root_ = root_of(request_);
  std::optional<Volume> volume_ = volume_of(request_, root_);
  std::optional<VolumeWatch> volume_watch_{volume_};
  std::string token_ = configured_token();
  std::string generated_key_ = token_.empty() && request_.keys.empty() ? new_secret() : "";
  KeyRing keys_{request_.keys, token_ + generated_key_};
  Listener listener_;
  /// It outlasts the loops, so it sends the spans of the drain as it goes.
  std::shared_ptr<Tracer> tracer_ = Tracer::from_environment();
  Metrics metrics_;
  std::optional<HostGroup> hosts_;
  std::optional<SharedServices> shared_;
  std::deque<ServeLoop> loops_;
  asio::signal_set signals_;
  int signals_seen_ = 0;
  std::size_t loops_drained_ = 0;
  bool is_rereading_ = false;
  bool was_mounted_ = true;
};

}  // namespace

int serve_command(const ServeRequest& request) {
  JsonLog log;
  std::deque<asio::io_context> loops;
  loops.emplace_back(1);
  Server server{loops, request, log};
  const std::jthread watch = watch_for_hangs(loops, std::chrono::seconds{request.hang_seconds});
  run_loops(loops, server.run());
  return exit_success;
}

}  // namespace tenter::app
