#pragma once

#include <forward_list>
#include <memory>
#include <optional>
#include <string>

#include "context/compactor.hpp"
#include "retry/retry.hpp"
#include "run/run_context.hpp"

namespace tenter {

/// One run's requests to its model: what they start with, and that they fit.
class ModelRequests final : private RetryListener {
 public:
  /// Without a `manager`, nothing is compacted. All three outlive this.
  ModelRequests(RunContext& run, Model& model, const ContextManager* manager,
                std::string system_prompt);

  /// The reply to the session's window, after any compaction and retries. Gives nothing if a hook
  /// ended the run meanwhile.
  Task<std::optional<Reply>> ask();
  /// Needs a manager. As `Compactor::compact_now`.
  Task<bool> compact(std::string instructions);
  /// Again, after the run's tools have changed.
  void declare_tools();
  /// It is kept only if something needs it.
  [[nodiscard]] std::string_view system_prompt() const { return system_prompt_; }

 private:
  /// They last until the next call.
  [[nodiscard]] std::vector<ToolSpec> tool_specs();
  void restore_full_names(Reply& reply) const;
  void make_clients_ids_unique(Reply& reply) const;
  void open();
  Task<> reopen();

  void on_text(std::string_view delta) override;
  void on_reasoning(std::string_view delta) override;
  void on_retry(int attempt, Duration delay, const ModelError& error) override;

  RunContext& run_;
  Model& model_;
  const ContextManager* manager_;
  std::string system_prompt_;
  /// Of the system prompt and the tools.
  std::size_t setup_bytes_ = 0;
  std::forward_list<std::string> short_names_;
  std::unique_ptr<Compactor> compactor_;
  std::unique_ptr<Conversation> conversation_;
};

}  // namespace tenter
