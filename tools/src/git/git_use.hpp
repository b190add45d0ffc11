#pragma once

#include <tenter/tools/invocation.hpp>

namespace tenter {

/// How a call's commands use git.
struct GitUse {
  explicit GitUse(const Invocation& call);

  bool checks_out = false;
  /// It could make git's content of a file that it has changed itself.
  bool stores = false;
  /// It is made of git's everyday commands, and of those that only read.
  bool is_only_git = false;
  /// The words that may name a commit from which it takes files.
  std::vector<std::string> sources;
};

}  // namespace tenter
