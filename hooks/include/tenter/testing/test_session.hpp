#pragma once

#include <map>
#include <memory>
#include <string>

#include <tenter/hooks/context.hpp>

namespace tenter::testing {

struct TestSessionOptions {
  std::string id = "test";
  std::string tenant;
  std::map<std::string, std::string> metadata;
  /// Absolute. Empty: the current directory.
  std::filesystem::path workspace;
};

struct TestCallOptions {
  /// Empty: `call_1`, `call_2` and so on.
  std::string call_id;
  int step = 1;
};

/// Makes calls and events of one session, to give to a `HookManager` with no model and no tools.
class TestSession {
 public:
  explicit TestSession(TestSessionOptions options = {});

  /// As with `Invocation`'s constructor, a standard tool's name implies its usual effects.
  [[nodiscard]] Invocation call(std::string tool, json::object args, TestCallOptions options = {});
  [[nodiscard]] SessionContext event(Timing timing, std::string subject = {},
                                     std::string text = {}) const;

  /// What hooks have kept for the session.
  [[nodiscard]] SessionValues values() const { return SessionValues{link_}; }

 private:
  std::shared_ptr<SessionLink> link_;
  int calls_ = 0;
};

}  // namespace tenter::testing
