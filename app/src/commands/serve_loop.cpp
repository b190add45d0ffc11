#include "commands/serve_loop.hpp"

#include <array>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>

#include "log/log.hpp"
#include "program/spawn.hpp"
#include "server/files/removal.hpp"
#include "server/json_log.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using std::chrono::seconds;

constexpr Duration loop_tick = 50ms;

}  // namespace

ServeLoop::ServeLoop(asio::any_io_executor executor, Agent agent, SharedServices& shared)
    : executor_{std::move(executor)},
      shared_{shared},
      agent_{std::move(agent)},
      host_{agent_.journal(), host_options()},
      api_{{host_, agent_, shared.keys, shared.metrics, shared.hosts, shared.workspace_root,
            shared.volume, seconds{shared.request.heartbeat_seconds}, shared.request.file_limits},
           shared.own_name,
           shared.request.allowed_hosts} {
  host_.events().subscribe(
      [&metrics = shared.metrics](const Event& event) { metrics.count(event); });
  host_.events().subscribe(log_event);
}

HostOptions ServeLoop::host_options() {
  return {.equip = [this](const SessionKey& /*session*/,
                          const fs::path& workspace) { return equip(workspace); },
          .snapshots = agent_.snapshots(),
          .limits = shared_.request.limits,
          .volume = shared_.volume ? shared_.volume->volume().name() : "",
          .hook_observer = shared_.metrics.hook_observer(),
          .close = [this] { return close(); },
          .webhooks = [this]() -> const auto& { return agent_.webhooks(); },
          .on_expired = [this](const HostedSession& session) { return on_expired(session); }};
}

Task<> ServeLoop::start() {
  co_await host_.start();
  spawn(executor_, measure_lag());
}

Task<Equipment> ServeLoop::equip(fs::path workspace) {
  co_await require_mounted(shared_.volume);
  Equipment equipment = co_await agent_.equipment_for(std::move(workspace));
  shared_.has_run = true;
  equipment.owner = std::make_shared<const std::array<std::shared_ptr<const void>, 2>>(
      std::array{std::move(equipment.owner), shared_.runs});
  co_return equipment;
}

Task<> ServeLoop::on_expired(const HostedSession& session) {
  const WorkspaceFate fate = shared_.request.removes_expired_workspaces
                                 ? WorkspaceFate::remove_if_unused
                                 : WorkspaceFate::keep;
  const bool is_removed = co_await remove_remains(agent_, shared_.workspace_root, session, fate);
  log_fields("expired", {{"session_id", session.key.id},
                         {"tenant", session.key.tenant},
                         {"workspace_removed", is_removed}});
}

Task<> ServeLoop::measure_lag() {
  while (!is_draining_) {
    const auto due = std::chrono::steady_clock::now() + loop_tick;
    co_await sleep_for(loop_tick);
    shared_.metrics.count_lag(std::chrono::steady_clock::now() - due);
    if (shared_.volume) host_.report_volume(shared_.volume->is_mounted());
  }
}

void ServeLoop::reread_settings() {
  if (!is_refreshing_.exchange(true)) spawn(executor_, refresh());
}

Task<> ServeLoop::refresh() {
  try {
    co_await agent_.refresh();
  } catch (const std::exception& error) {
    log_error("the last good settings stay in force: {}", error.what());
  }
  is_refreshing_ = false;
}

void ServeLoop::drain(std::function<void(std::exception_ptr)> on_end) {
  asio::post(executor_, [this, on_end = std::move(on_end)] {
    is_draining_ = true;
    api_.report_draining();
    asio::co_spawn(executor_, host_.drain(seconds{shared_.request.drain_seconds}),
                   asio::bind_cancellation_slot(impatience_.slot(), on_end));
  });
}

void ServeLoop::cut_drain_short() {
  asio::post(executor_, [this] { impatience_.emit(asio::cancellation_type::terminal); });
}

Task<> ServeLoop::close() {
  while (is_refreshing_) co_await sleep_for(loop_tick);
  co_await agent_.close();
}

}  // namespace tenter::app
