#pragma once

#include "shell/analysis.hpp"

// Paths as text that may hold marks.

namespace tenter::shell {

/// `path` as seen from `directory`, without `.` and `..`. Where nothing says which folder it starts
/// in, it starts with a mark.
std::string absolute_path(std::string_view directory, std::string_view path);

/// Whether `path` is `folder`, or lies under it.
bool is_within(std::string_view path, std::string_view folder);

std::string_view base_name(std::string_view path);

/// `/dev/null`, a terminal, a descriptor and the like: no file is behind them.
bool is_stream(std::string_view path);

/// Finds out what paths lead to. One looks at a bounded number of names in all.
class Locator {
 public:
  explicit Locator(const Surroundings& surroundings) : surroundings_{surroundings} {}

  /// `use.path` comes as it was written. Fills in what follows from it.
  void locate(FileUse& use, std::string_view directory);

  /// True also for a path with marks.
  [[nodiscard]] bool is_folder(const std::string& path) const;

 private:
  [[nodiscard]] bool may_look_into(std::string_view folder) const;
  [[nodiscard]] ResolvedPath resolved(std::string_view path, bool follows_last) const;
  /// Returns whether it found all.
  bool add_matches(FileUse& use, const std::string& folder, std::string_view pattern,
                   bool follows_last);

  const Surroundings& surroundings_;
  std::size_t names_left_ = 20'000;
};

}  // namespace tenter::shell
