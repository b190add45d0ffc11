#include <algorithm>
#include <set>

#include <fmt/format.h>

#include <tenter/io/strings.hpp>

#include "chain/chains.hpp"
#include "chain/runner.hpp"

namespace tenter {
namespace {

using Action = Verdict::Action;

/// As a change spells it, however a hook did.
std::string plain_path(const std::string& path, const std::filesystem::path& workspace) {
  return (workspace / path / "").lexically_normal().parent_path().lexically_relative(workspace);
}

bool lies_in_any(std::string_view path, const std::set<std::string, std::less<>>& paths) {
  while (!paths.contains(path)) {
    const auto slash = path.rfind('/');
    if (slash == std::string_view::npos) return paths.contains(".");
    path = path.substr(0, slash);
  }
  return true;
}

}  // namespace

/// Every hook once, in order. Each sees the changes that the earlier ones have left.
class ApplyChain {
 public:
  using Context = ApplyContext;
  using Answer = Verdict;
  using Result = ApplyDecision;
  /// What a cancelled command changed is judged like any other change.
  static constexpr bool survives_cancellation = true;

  ApplyChain(const detail::HookRegistry& registry, Context context)
      : ahead_{registry.hooks_of(Timing::before_apply)}, context_{std::move(context)} {}

  RegisteredHook* next() {
    while (!ahead_.empty() && decision_.action != Action::skip && !context_.changes().empty()) {
      RegisteredHook* hook = ahead_.front();
      ahead_ = ahead_.subspan(1);
      if (hook->definition->selects(context_)) return hook;
    }
    return nullptr;
  }

  [[nodiscard]] const Context& context() const { return context_; }
  void refresh(Context& copy) const { copy.data_ = context_.data_; }
  std::vector<HookFailure>& failures() { return decision_.failures; }

  std::string_view accept(RegisteredHook& hook, const Verdict& verdict) {
    const detail::Remarks* remarks = remarks_of(verdict);
    if (remarks) append_line(decision_.context, remarks->context);
    if (verdict.action() == Action::skip || (remarks && remarks->halt)) {
      ++hook.skips;
      decide(Action::skip, hook,
             verdict.action() == Action::skip ? verdict.text()
                                              : "A hook ended the run. " + *remarks->halt);
      return "skip";
    }
    const bool rejects = !verdict.rejected().empty() && reject(hook, verdict);
    if (rejects) ++hook.skips;
    if (verdict.action() != Action::ask) return rejects ? "reject" : "proceed";
    decide(Action::ask, hook, verdict.text());
    return "ask";
  }

  void apply(const RegisteredHook& hook, OnFailure mode) {
    if (hook.shadow) return;
    if (first_failed_.empty()) first_failed_ = hook.name();
    const std::string failed = fmt::format("The hook \"{}\" that checks them failed.", hook.name());
    if (mode == OnFailure::block) decide(Action::skip, hook, failed + " Tell the user.");
    if (mode == OnFailure::ask) decide(Action::ask, hook, failed);
  }

  ApplyDecision take_result(bool cancelled) {
    // A cancellation must not be a way past a hook.
    if (cancelled && !first_failed_.empty() && decision_.action != Action::skip) {
      decision_.action = Action::skip;
      decision_.decided_by = first_failed_;
      decision_.text = "The run was cancelled before a hook had checked them.";
    }
    return std::move(decision_);
  }

 private:
  /// Returns whether any change was among the paths.
  bool reject(const RegisteredHook& hook, const Verdict& verdict) {
    std::set<std::string, std::less<>> paths;
    for (const std::string& path : verdict.rejected())
      paths.insert(plain_path(path, context_.workspace()));
    // A new list, because a straggler may be reading the old one.
    auto left = std::make_shared<detail::ApplyData>(*context_.data_);
    Rejection rejection{hook.name(), verdict.rejection_reason()};
    std::erase_if(left->changes, [&](const Change& change) {
      const bool is_rejected = lies_in_any(change.path(), paths);
      if (is_rejected) rejection.paths.push_back(change.path());
      return is_rejected;
    });
    if (rejection.paths.empty()) return false;
    context_.data_ = std::move(left);
    decision_.rejections.push_back(std::move(rejection));
    return true;
  }

  /// A person hears the reasons of all hooks that ask.
  void decide(Action action, const RegisteredHook& hook, std::string_view text) {
    if (action > decision_.action) {
      decision_.action = action;
      decision_.decided_by = hook.name();
      decision_.text.clear();
    }
    if (!decision_.text.empty()) decision_.text += ' ';
    decision_.text += text;
  }

  std::span<RegisteredHook* const> ahead_;
  Context context_;
  ApplyDecision decision_;
  /// The first hook that gave no answer.
  std::string first_failed_;
};

Task<ApplyDecision> run_apply_chain(Registry registry, ApplyContext context,
                                    HookObserver observer) {
  return HookRunner::run<ApplyChain>(std::move(registry), std::move(observer), std::move(context));
}

}  // namespace tenter
