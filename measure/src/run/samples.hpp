#pragma once

#include <tenter/io/random.hpp>
#include <tenter/measure/bench_hooks.hpp>
#include <tenter/tools/redaction.hpp>

namespace tenter {

inline bool is_of_subagent(Timing timing) {
  return timing == Timing::subagent_start || timing == Timing::subagent_stop;
}

/// Names of subagents that the matchers of `timing`'s hooks ask for. There is at least one.
std::vector<std::string> subagents_for(std::span<const Hook> hooks, Timing timing);

/// Whether `redactor` finds a secret in anything that hooks get of them. Blocks.
bool hold_secrets(const BenchSamples& samples, const Redactor& redactor);

/// Makes up calls and events. Each has a word of its own, in this run and across runs, so that no
/// cache has seen it.
class SampleMaker {
 public:
  /// The kinds of call come round after so many.
  static constexpr std::size_t kinds = 10;
  /// The number of a command that needs an approval, and changes no file.
  static constexpr std::size_t asking_kind = 4;

  SampleMaker() = default;
  SampleMaker(const SampleMaker&) = delete;
  SampleMaker& operator=(const SampleMaker&) = delete;
  ~SampleMaker();

  /// It keeps the contents of the changed files outside the workspace, while it lives. Blocks.
  SampleCall call(std::size_t number);
  [[nodiscard]] SampleEvent event(Timing timing, std::size_t number) const;

 private:
  [[nodiscard]] std::string word_for(std::size_t number) const;
  std::vector<SampleChanges> change_of(const std::string& path, std::string_view before,
                                       std::string_view after);

  std::string run_ = random_id(6);
  std::filesystem::path folder_;
};

}  // namespace tenter
