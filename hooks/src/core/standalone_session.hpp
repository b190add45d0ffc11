#pragma once

#include <fcntl.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/files.hpp>

#include "core/session_link.hpp"
#include "core/shadow_store.hpp"

namespace tenter {

/// Stands in for a session where a `HookManager` is used alone. It has no history and no model.
class StandaloneSession final : public SessionLink {
 public:
  explicit StandaloneSession(std::string session_id) { id = std::move(session_id); }

  Task<> write_transcript(std::filesystem::path file) override {
    if (file == transcript_) co_return;
    co_await blocking([&] { open_private_file(file, O_APPEND); });
    transcript_ = std::move(file);
  }

  void tell_model(std::string_view /*text*/) override {}
  void set_value(std::string_view key, json::value value) override {
    if (value.is_null()) {
      values_.erase(key);
    } else {
      values_[key] = std::move(value);
    }
  }
  [[nodiscard]] const json::object& values() const override { return values_; }
  void report_hook(const HookReport& /*report*/) override {}
  [[nodiscard]] std::shared_ptr<ShadowStore> shadow_store() override { return shadows_; }

 private:
  json::object values_;
  std::shared_ptr<ShadowStore> shadows_ = std::make_shared<ShadowStore>();
  std::filesystem::path transcript_;
};

}  // namespace tenter
