#include "context/compactor.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>

#include "context/recap.hpp"
#include "context/summary.hpp"
#include "log/log.hpp"
#include "text/exception_text.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

/// The rest is for the reply, and for the error of the estimate.
constexpr double nearly_full_share = 0.8;
constexpr double share_after_overflow = 0.75;
constexpr double summary_request_share = 0.6;
/// However small a refused request was, the limit that is learnt from it leaves this much.
constexpr double min_learnt_room = 1000;

}  // namespace

Compactor::Compactor(RunContext& run, Model& model, const ContextManager& manager,
                     const ConversationSetup& setup)
    : run_{run},
      model_{model},
      manager_{manager},
      window_{run.state.window},
      gauge_{window_, weight_of(setup)},
      limit_{static_cast<double>(manager.context_tokens)} {
  if (const auto& [learnt_from, tokens] = run.session.resources()->learnt_context;
      learnt_from == &model)
    limit_ = std::min(limit_, tokens);
  if (const std::int64_t left = run.state.run.tokens_after_compaction)
    next_threshold_ = (static_cast<double>(left) + limit_) / 2;
}

bool Compactor::is_nearly_full() {
  const double tokens = gauge_.tokens();
  return tokens > limit_ || tokens > std::max(limit_ * nearly_full_share, next_threshold_);
}

Task<bool> Compactor::make_room() {
  const bool changed = co_await compact(Occasion::nearly_full, {});
  const double tokens = gauge_.tokens();
  if (!obstacle_.empty()) {
    if (tokens > limit_ && !obstacle_is_hook_)
      throw std::runtime_error{
          fmt::format("the conversation no longer fits in {:.0f} tokens, and {}; nothing is lost, "
                      "so resume the session to try again",
                      limit_, obstacle_)};
    log_warning("the conversation is at about {:.0f} of {:.0f} tokens, and {}", tokens, limit_,
                printable_line(obstacle_));
  } else if (tokens > limit_ && !std::exchange(has_warned_, true)) {
    log_warning(
        "the task, rules, skills and tools need about {:.0f} tokens, and the context has {:.0f}; "
        "shorten them, or use a larger context",
        tokens, limit_);
  }
  co_return changed;
}

Task<bool> Compactor::recover_from(const ModelError& overflow) {
  const double refused = gauge_.tokens();
  const double setup = gauge_.setup_tokens();
  limit_ =
      std::min(limit_, setup + std::max((refused - setup) * share_after_overflow, min_learnt_room));
  if (overflow.context_tokens)
    limit_ = std::min(limit_, static_cast<double>(*overflow.context_tokens));
  run_.session.resources()->learnt_context = {&model_, limit_};
  return compact(Occasion::overflow, {});
}

Task<bool> Compactor::compact_now(std::string instructions) {
  const bool changed = co_await compact(Occasion::manual, std::move(instructions));
  if (!obstacle_.empty()) throw std::runtime_error{"nothing was compacted, because " + obstacle_};
  co_return changed;
}

Task<bool> Compactor::compact(Occasion occasion, std::string instructions) {
  obstacle_.clear();
  record::Compacted record{.outcome = {.trigger = occasion == Occasion::manual ? "manual" : "auto",
                                       .tokens_before = std::llround(gauge_.tokens())}};
  const Plan plan = plan_compaction(run_.state.history, window_, gauge_, limit_, occasion);
  if (!plan.empty()) {
    const SessionDecision decision =
        co_await run_.fire(Timing::pre_compact, record.outcome.trigger, instructions);
    obstacle_is_hook_ = !decision.blocked_by.empty();
    if (obstacle_is_hook_) {
      obstacle_ = to_utf8(fmt::format("the hook \"{}\" stopped the compaction: {}",
                                      decision.blocked_by, decision.reason));
    } else {
      append_line(instructions, manager_.summary_instructions);
      append_line(instructions, decision.context);
      if (plan.kept_from > 0) co_await add_summary(record, plan, occasion, std::move(instructions));
      if (obstacle_.empty() || occasion != Occasion::manual) record.cuts = plan.cuts;
      std::erase_if(record.cuts,
                    [&](const record::Cut& cut) { return cut.position < record.kept_from; });
    }
  }
  const bool changes = !record.cuts.empty() || !record.recap.empty();
  if (changes) co_await carry_out(std::move(record));
  next_threshold_ = (gauge_.tokens() + limit_) / 2;
  co_return changes;
}

Task<> Compactor::add_summary(record::Compacted& record, const Plan& plan, Occasion occasion,
                              std::string instructions) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  const History covered =
      occasion == Occasion::manual ? window_.messages() : window_.messages().first(plan.kept_from);
  SummaryOrder order{.steps = covered.subspan(window_.first_original()),
                     .earlier = window_.summary(),
                     .task = window_.prompts().empty() ? "" : window_.prompts().back().text,
                     .instructions = std::move(instructions),
                     .request_weight = limit_ * summary_request_share / gauge_.scale(),
                     .summary_weight = plan.summary_weight};
  try {
    record.outcome.summary = co_await summarise_steps(run_, model_, std::move(order));
  } catch (...) {
    if (is_cancelled(caller)) throw;
    obstacle_ = fmt::format("the summary failed ({})", current_exception_text());
    co_return;
  }
  record.kept_from = window_.position_of(plan.kept_from);
  record.recap = recap_text(plan.pinned, record.kept_from, record.outcome.summary);
  std::ranges::copy_if(plan.pinned_images, std::back_inserter(record.recap_images),
                       [&](std::size_t position) { return position < record.kept_from; });
  if (!record.recap_images.empty()) record.recap += " The images are from the user's prompts.";
}

Task<> Compactor::carry_out(record::Compacted record) {
  // The record states its own effect, so that is measured on a copy first.
  Window after = window_;
  after.apply(record);
  record.outcome.tokens_after = std::llround(gauge_.tokens_of(after.messages()));
  const Compaction outcome = record.outcome;

  run_.session.add(std::move(record));
  gauge_.restart();
  co_await run_.session.commit_or_throw();
  run_.emit({.type = EventType::compacted, .step = run_.session.step(), .compaction = &outcome});
  co_await run_.fire(Timing::post_compact, outcome.trigger, outcome.summary);
  // Hooks that brief the model at the start do so again, since the summary may have lost that.
  if (!outcome.summary.empty()) co_await run_.fire(Timing::session_start, "compact");
}

}  // namespace tenter
