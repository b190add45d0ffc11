#pragma once

#include <vector>

#include <tenter/llm/message.hpp>

#include "async/semaphore.hpp"
#include "core/session_link.hpp"

namespace tenter {

/// The part of a session that its hooks can reach.
class Link final : public SessionLink {
 public:
  Task<> write_transcript(std::filesystem::path file) override;
  void tell_model(std::string_view text) override;
  void set_value(std::string_view key, json::value value) override {
    values_[key] = std::move(value);
  }
  [[nodiscard]] const json::object& values() const override { return values_; }
  void report_hook(const HookReport& /*report*/) override {}

  /// Null once the session has gone.
  const std::vector<MessagePtr>* history = nullptr;
  /// What hooks have for the model. It is stored when it is delivered.
  std::string notes;

 private:
  json::object values_;
  Semaphore writing_{1, Semaphore::HookClock::pauses};
  std::filesystem::path file_;
  std::size_t written_ = 0;
};

}  // namespace tenter
