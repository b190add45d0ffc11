#pragma once

#include <memory>
#include <string>

#include <tenter/hooks/context.hpp>

#include "core/session_link.hpp"

// Copies of what a hook sees. They stay as they are when the call goes on, and nothing that is done
// to them reaches the call or its session.

namespace tenter {

/// Stands in for `session`. It passes reports on, and keeps values in `store`.
std::shared_ptr<SessionLink> shadow_of(const std::shared_ptr<SessionLink>& session,
                                       const std::shared_ptr<ShadowStore>& store);

/// `session` may be null.
Invocation copy_into(std::shared_ptr<SessionLink> session, const Invocation& call);
SessionContext copy_into(std::shared_ptr<SessionLink> session, const SessionContext& context);

/// Copies of the files of a call's changes, since applying those moves the originals.
class CopiedChanges {
 public:
  static constexpr std::size_t max_files = 256;
  static constexpr std::uint64_t max_bytes = std::uint64_t{16} << 20U;

  /// Copies at most `room` bytes. A version that does not fit gets no `file`. Blocks.
  CopiedChanges(const ApplyContext& call, std::uint64_t room, bool needs_originals);

  /// `copy` is that of the call.
  [[nodiscard]] ApplyContext context_for(Invocation copy) const;
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  /// How many versions had a file, and now have none.
  [[nodiscard]] std::size_t left_out() const { return left_out_; }

  /// Blocks.
  void remove() const;

 private:
  Change keep(const Change& change);
  Change::Version keep(Change::Version version, const std::filesystem::path& path);

  std::shared_ptr<detail::ApplyData> data_;
  /// It goes some time after `data_` at the latest.
  std::filesystem::path folder_;
  std::uint64_t room_;
  std::uint64_t bytes_ = 0;
  std::size_t files_ = 0;
  std::size_t left_out_ = 0;
};

}  // namespace tenter
