#include "server/services/volume.hpp"

#include <sys/stat.h>

#include <fstream>
#include <thread>

#include <fmt/format.h>

#include <tenter/host/session_host.hpp>

#include "assembly/small_pools.hpp"
#include "program/exit_code.hpp"
#include "server/services/keys.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto look_interval = 500ms;
constexpr auto look_patience = 5s;

/// No tenant's name starts with a dot.
constexpr const char* state_name = ".tenter";
constexpr const char* marker_name = "volume";

[[noreturn]] void throw_unmounted() {
  throw HostError{
      HostError::Kind::unavailable,
      "this node has lost sight of the workspace root; have the operator mount it again", 5s};
}

}  // namespace

Volume::Volume(const fs::path& root) : state_{root / state_name} {
  const fs::path marker = marker_in(root);
  if (!exists(marker)) {
    // A link is made whole or not at all, and only by the first of the nodes that start together.
    const std::string id = random_hex(16);
    std::error_code shown_by_reading;
    ::mkdir(state_.c_str(), 0700);
    if (std::ofstream{state_ / id} << id << '\n' << std::flush)
      create_hard_link(state_ / id, marker, shown_by_reading);
    remove(state_ / id, shown_by_reading);
  }
  name_ = read_name();
  if (!name_.empty()) return;
  throw UsageError{fmt::format(
      "cannot read or create {}. Run all nodes as one user, who may write to the workspace root.",
      marker.string())};
}

fs::path Volume::marker_in(const fs::path& root) {
  return root / state_name / marker_name;
}

std::optional<fs::path> Volume::state_around(const fs::path& workspace) {
  const fs::path marker = marker_in(root_of(workspace));
  std::error_code unseen;
  return exists(marker, unseen) ? std::optional{marker.parent_path()} : std::nullopt;
}

std::string Volume::read_name() const {
  std::string id;
  std::ifstream{state_ / marker_name} >> id;
  return id.empty() ? "" : fmt::format("{} {}", id, state_.parent_path().string());
}

VolumeWatch::VolumeWatch(Volume volume)
    : volume_{std::move(volume)},
      good_until_{std::make_shared<std::atomic<Clock::time_point>>(Clock::now() + look_patience)} {
  std::thread{[volume = volume_, shared = std::weak_ptr{good_until_}] {
    while (const auto good_until = shared.lock()) {
      *good_until = volume.is_mounted() ? Clock::now() + look_patience : Clock::time_point{};
      std::this_thread::sleep_for(look_interval);
    }
  }}.detach();
}

void VolumeWatch::require_seen() const {
  if (!is_mounted()) throw_unmounted();
}

Task<> require_mounted(const std::optional<VolumeWatch>& watch) {
  if (!watch) co_return;
  watch->require_seen();
  const Volume& volume = watch->volume();
  if (!co_await in_workspace_pool([&] { return volume.is_mounted(); })) throw_unmounted();
}

}  // namespace tenter::app
