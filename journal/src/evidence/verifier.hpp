#pragma once

#include <map>

#include <tenter/journal/evidence.hpp>

#include "evidence/checkpoint.hpp"
#include "store/store.hpp"

namespace tenter {

/// `VerifyOptions`, read and checked.
struct TrustedEvidence {
  /// `own_keys` serve if the options name none. Blocks.
  TrustedEvidence(const VerifyOptions& options, const std::function<PublicKeys()>& own_keys);

  PublicKeys keys;
  /// The caller named them, so no other key has any business here.
  bool are_keys_given;
  std::optional<AuditCheckpoint> checkpoint;
};

/// All that is stored of a session, in a journal or in an export.
struct SessionEvidence {
  std::string id;
  /// As its chain of digests verified.
  StoredSession stored;
  /// By sequence number.
  std::map<std::int64_t, std::string> digests;
  std::vector<std::string> signatures;
  /// Only the holder of the private key can tell.
  bool has_broken_seal = false;
};

/// Holds the records against their signatures, and both against the checkpoint. Blocks.
Verification verify(const SessionEvidence& session, const TrustedEvidence& trusted);

}  // namespace tenter
