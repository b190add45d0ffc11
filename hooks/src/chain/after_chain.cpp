#include <fmt/format.h>

#include <tenter/io/strings.hpp>

#include "chain/chains.hpp"
#include "chain/runner.hpp"
#include "core/context_data.hpp"

namespace tenter {

/// Every hook once, in order, whatever the earlier ones did.
class AfterChain {
 public:
  using Context = AfterToolContext;
  using Answer = Amendment;
  using Result = std::string;
  static constexpr bool survives_cancellation = true;

  AfterChain(const detail::HookRegistry& registry, Context context, Images* images)
      : ahead_{registry.hooks_of(Timing::after_tool)},
        context_{std::move(context)},
        images_left_{images} {}

  RegisteredHook* next() {
    while (!ahead_.empty()) {
      RegisteredHook* hook = ahead_.front();
      ahead_ = ahead_.subspan(1);
      if (wants_result(*hook->definition) && hook->definition->selects(context_)) return hook;
    }
    return nullptr;
  }

  [[nodiscard]] const Context& context() const { return context_; }
  void refresh(Context& copy) const { copy.result_ = context_.result_; }

  std::string_view accept(const RegisteredHook& /*hook*/, const Amendment& amendment) {
    std::string_view verdict = "keep";
    if (amendment.action() == Amendment::Action::replace) {
      replace_result(amendment.text());
      verdict = "replace";
    } else if (amendment.action() == Amendment::Action::append) {
      std::string text = context_.result();
      append_line(text, amendment.text());
      replace_text(std::move(text));
      verdict = "append";
    }
    if (const auto* remarks = remarks_of(amendment); remarks && !remarks->context.empty()) {
      const detail::ResultData& result = *context_.result_;
      std::string added = result.text.substr(result.output_size);
      append_line(added, remarks->context);
      replace_text(result.text.substr(0, result.output_size), trimmed(added));
    }
    return verdict;
  }

  void apply(const RegisteredHook& hook, OnFailure mode) {
    if (mode != OnFailure::block) return;
    replace_result(
        fmt::format("[The result is withheld, because the hook \"{}\" that checks it "
                    "failed. The call's outcome was: {}.]",
                    hook.name(), to_string(context_.outcome())));
  }

  /// Moves the text out, unless a straggler or a hook's own copy can still read it.
  std::string take_result(bool /*cancelled*/) {
    if (images_left_) *images_left_ = context_.images();
    if (context_.result_.use_count() > 1) return context_.result();
    return std::move(context_.result_->text);
  }

 private:
  [[nodiscard]] bool wants_result(const detail::HookDefinition& hook) const {
    const bool ran = context_.result_->ran;
    const Outcome outcome = context_.result_->outcome;
    switch (hook.scope.results) {
      case HookScope::Results::succeeded:
        return ran && outcome == Outcome::ok;
      case HookScope::Results::failed:
        return ran && outcome != Outcome::ok;
      case HookScope::Results::any:
        break;
    }
    // A call whose changes were rejected has run, and the model gets its output.
    return hook.options.every_call || (ran && outcome != Outcome::cancelled);
  }

  /// A new context, because a straggler may be reading the old one.
  void replace_text(std::string text, std::string_view added = {}) {
    const CallResult& old = *context_.result_;
    context_ = Context{context_,
                       {old.outcome, to_utf8(std::move(text)), old.decided_by, old.ran,
                        old.duration, std::string{added}, old.decider, old.details, old.images}};
  }

  /// What was taken out of the text may well be in the images too.
  void replace_result(std::string text) {
    replace_text(std::move(text));
    context_.result_->images.clear();
  }

  std::span<RegisteredHook* const> ahead_;
  Context context_;
  Images* images_left_;
};

Task<std::string> run_after_chain(Registry registry, AfterToolContext context,
                                  HookObserver observer, Images* images) {
  return HookRunner::run<AfterChain>(std::move(registry), std::move(observer), std::move(context),
                                     images);
}

}  // namespace tenter
