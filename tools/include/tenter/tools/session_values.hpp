#pragma once

#include <memory>
#include <string_view>

#include <tenter/io/json.hpp>

namespace tenter {

class SessionLink;

/// A handle on the JSON values that hooks and tools keep for one session. They are stored with the
/// session, so they survive an approval, a restart and a move to another node. All hooks share the
/// keys, so start yours with the hook's name. Use it on the loop. Outside a session it keeps
/// nothing.
class SessionValues {
 public:
  static constexpr std::size_t max_keys = 256;
  static constexpr std::size_t max_key_bytes = 256;
  /// Of one value, as JSON text.
  static constexpr std::size_t max_value_bytes = std::size_t{64} << 10U;
  static constexpr unsigned max_depth = 16;

  explicit SessionValues(std::shared_ptr<SessionLink> session) : session_{std::move(session)} {}

  /// Null if there is none.
  [[nodiscard]] json::value get(std::string_view key) const;

  /// Null removes the key. Throws `std::invalid_argument`, and changes nothing, past a limit or for
  /// text that is not UTF-8.
  void set(std::string_view key, const json::value& value) const;

 private:
  std::shared_ptr<SessionLink> session_;
};

}  // namespace tenter
