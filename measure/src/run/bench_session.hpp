#pragma once

#include <tenter/io/random.hpp>

#include "async/scope_exit.hpp"
#include "core/standalone_session.hpp"
#include "replay/replay.hpp"
#include "run/chains.hpp"

namespace tenter {

/// The one session of all samples. It has no history, and stores nothing.
class BenchSession final : public SessionLink {
 public:
  explicit BenchSession(const BenchOptions& options) : mode_{options.permission_mode} {
    id = alone_.id;
    tenant = options.samples.tenant;
    metadata = with_dry_run_mark(options.samples.metadata);
    workspace = options.workspace;
    permission_mode = mode_;
  }

  Task<> write_transcript(std::filesystem::path file) override {
    return alone_.write_transcript(std::move(file));
  }
  void tell_model(std::string_view /*text*/) override {}
  void set_value(std::string_view key, json::value value) override {
    alone_.set_value(key, std::move(value));
  }
  [[nodiscard]] const json::object& values() const override { return alone_.values(); }
  void report_hook(const HookReport& report) override {
    if (listener_) listener_->hear_late(report);
  }
  [[nodiscard]] std::shared_ptr<ShadowStore> shadow_store() override {
    return alone_.shadow_store();
  }

  /// Keeps `chains` as the listener while the result lives.
  [[nodiscard]] auto report_to(TimedChains& chains) {
    listener_ = &chains;
    return ScopeExit{[this] { listener_ = nullptr; }};
  }

 private:
  TimedChains* listener_ = nullptr;
  StandaloneSession alone_{random_id(16)};
  std::string mode_;
};

}  // namespace tenter
