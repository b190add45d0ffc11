#pragma once

#include <string>

#include <tenter/runtime/context_manager.hpp>

#include "context/plan.hpp"
#include "run/run_context.hpp"

namespace tenter {

/// Carries out a `ContextManager`'s wishes for one run. No call may be open while it works. Its
/// tasks return whether the window changed.
class Compactor {
 public:
  Compactor(RunContext& run, Model& model, const ContextManager& manager,
            const ConversationSetup& setup);

  [[nodiscard]] bool is_nearly_full();
  /// Throws if a summary failed and the next request cannot do without it.
  Task<bool> make_room();
  /// The server has refused the request as too long, so its limit is lower than we took it to be.
  Task<bool> recover_from(const ModelError& overflow);
  /// Throws if the summary failed or a hook objected.
  Task<bool> compact_now(std::string instructions);

  /// Why the latest attempt did less than it planned; usually empty.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }

 private:
  Task<bool> compact(Occasion occasion, std::string instructions);
  Task<> add_summary(record::Compacted& record, const Plan& plan, Occasion occasion,
                     std::string instructions);
  Task<> carry_out(record::Compacted record);

  RunContext& run_;
  Model& model_;
  const ContextManager& manager_;
  const Window& window_;
  TokenGauge gauge_;
  double limit_;
  /// After a compaction that could not free much, the next waits for this size.
  double next_threshold_ = 0;
  std::string obstacle_;
  bool obstacle_is_hook_ = false;
  bool has_warned_ = false;
};

}  // namespace tenter
