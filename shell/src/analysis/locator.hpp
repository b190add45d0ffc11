#pragma once

#include <tenter/shell/analysis.hpp>

namespace tenter::shell {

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
