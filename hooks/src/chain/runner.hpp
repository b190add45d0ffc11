#pragma once

#include <boost/asio/cancellation_signal.hpp>

#include <tenter/io/cancellation.hpp>

#include "async/stall_watch.hpp"
#include "core/calls.hpp"
#include "core/context_data.hpp"
#include "core/registry.hpp"
#include "text/exception_text.hpp"

namespace tenter {

/// The rules of one timing: which hook is next, and what its answer or its failure means.
template <class T>
concept HookChain =
    requires(T chain, RegisteredHook& hook, typename T::Answer answer, typename T::Context copy) {
      { chain.next() } -> std::same_as<RegisteredHook*>;
      { chain.context() } -> std::same_as<const typename T::Context&>;
      chain.refresh(copy);  // of its context, for the next hook
      { chain.accept(hook, answer) } -> std::same_as<std::string_view>;  // names the verdict
      chain.apply(hook, OnFailure::block);  // after a failure, or a cancellation
      { chain.take_result(false) } -> std::same_as<typename T::Result>;  // unless cancelled
      { T::survives_cancellation } -> std::convertible_to<bool>;
    };

/// Runs a chain's hooks on a coroutine of their own, which the caller can walk away from.
///
/// That is what makes a deadline hold against a hook that ignores cancellation. It is also cheap:
/// the coroutine starts inline, so a chain that never suspends touches no timer and no queue.
/// An abandoned runner owns all that its hook refers to, and never touches the chain again.
class HookRunner final : private StallWatch {
 public:
  HookRunner(Registry registry, const HookObserver& observer, bool hurried);
  ~HookRunner() override;

  /// Makes a chain of `start`, and gives its result when it has no next hook, or on a cancellation
  /// that it does not survive. It shields itself, since every frame adds to a short chain's cost.
  template <HookChain Chain, class... Start>
  static Task<typename Chain::Result> run(Registry registry, HookObserver observer,
                                          Start... start) {
    const auto caller = co_await asio::this_coro::cancellation_state;
    const bool caller_throws = co_await asio::this_coro::throw_if_cancelled();
    co_await asio::this_coro::throw_if_cancelled(false);
    Chain chain{*registry, std::move(start)...};
    while (Chain::survives_cancellation || !is_cancelled(caller)) {
      RegisteredHook* first = chain.next();
      if (!first) break;
      const Lease runner{registry, observer, is_cancelled(caller)};
      runner->launch_watched(co_await asio::this_coro::executor, runner->signal_.slot(),
                             call_hooks(runner.share(), chain, first), runner->started_);
      if (runner->hook_)
        co_await runner->wait(Chain::survives_cancellation, session_of(chain.context()).get());
      if (runner->hook_) {
        runner->abandon(chain, is_cancelled(caller));
      } else if constexpr (requires { chain.apply_rewrite(); }) {
        if (chain.has_rewrite()) co_await chain.apply_rewrite();
      }
    }
    co_await asio::this_coro::throw_if_cancelled(caller_throws);
    co_return chain.take_result(is_cancelled(caller));
  }

 private:
  /// The caller's hold on a runner. However the caller leaves, the runner learns of it.
  class Lease {
   public:
    Lease(const Registry& registry, const HookObserver& observer, bool hurried);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() { runner_->observer_ = nullptr; }

    HookRunner* operator->() const { return runner_.get(); }
    [[nodiscard]] std::shared_ptr<HookRunner> share() const { return runner_; }

   private:
    std::shared_ptr<HookRunner> runner_;
  };

  /// Asio's usual cancellation filter, which also tells when a hook has replaced it.
  struct CancellationFilter {
    bool* is_in_place;

    ~CancellationFilter() { *is_in_place = false; }
    asio::cancellation_type operator()(asio::cancellation_type type) const {
      return type & asio::cancellation_type::terminal;
    }
  };

  template <HookChain Chain>
  static RootTask call_hooks(std::shared_ptr<HookRunner> runner, Chain& chain,
                             RegisteredHook* hook) {
    using Handler = HookHandler<typename Chain::Context, typename Chain::Answer>;
    typename Chain::Context context = chain.context();
    while (true) {
      typename Chain::Answer answer;
      std::optional<std::string> error;
      bool must_block = false;
      try {
        std::shared_ptr<void> permit;
        if (hook->definition->scope.starts_process || runner->is_backed_up(*hook)) {
          permit = co_await runner->await_admission(*hook, session_of(context));
          if (runner->abandoned()) co_return;
        }
        runner->begin(*hook);
        runner->introduce(context);
        const auto& handler = std::get<Handler>(hook->definition->handler);
        if (handler.plain_) {
          answer = handler.plain_(context);
        } else if (handler.answering_) {
          answer = co_await handler.answering_(context);
        } else {
          co_await handler.watching_(context);
        }
      } catch (const BlockingFailure& failure) {
        error = failure.what();
        must_block = true;
      } catch (...) {
        error = current_exception_text();
      }
      if (runner->abandoned()) co_return;
      runner->conclude(chain, answer, error, must_block);
      if (hook = chain.next(); !hook) break;
      chain.refresh(context);
      // A hook that made itself deaf to cancellation must not pass that on.
      if (!runner->has_own_state_) {
        co_await asio::this_coro::reset_cancellation_state(
            CancellationFilter{&runner->has_own_state_});
        runner->has_own_state_ = true;
      }
      co_await asio::this_coro::throw_if_cancelled(true);
    }
    runner->finish();
  }

  template <HookChain Chain>
  void conclude(Chain& chain, const Chain::Answer& answer, std::optional<std::string>& error,
                bool must_block) {
    const bool timed_out = stop_clock() && !error;
    if (timed_out) error = missed_deadline();
    if (!error) {
      const std::string_view verdict = chain.accept(*hook_, answer);
      if (*observer_) report(verdict, answer);
      return;
    }
    chain.apply(*hook_, must_block ? OnFailure::block : hook_->options().on_failure);
    fail(chain, *error, timed_out);
  }

  template <HookChain Chain>
  void fail(Chain& chain, std::string_view error, bool timed_out) {
    const HookFailure failure = report_failure(error, timed_out, session_of(chain.context()).get());
    if constexpr (requires { chain.failures(); }) chain.failures().push_back(failure);
  }

  /// Leaves the hook behind, because it is overdue or the caller is `cancelled`.
  template <HookChain Chain>
  void abandon(Chain& chain, bool cancelled) {
    // A hook that blocks on failure also does so when cut short.
    chain.apply(*hook_, hook_->options().on_failure);
    stop_clock();
    // A cancellation is never the hook's fault, unless the hook still had all of its time.
    const bool had_its_time =
        Chain::survives_cancellation && !awaits_admission_ && took_ >= hook_->options().timeout;
    if (cancelled && !had_its_time) {
      report("cancelled");
    } else {
      fail(chain, missed_deadline(), true);
    }
    leave_as_straggler();
  }

  void introduce(HookContext& context) const {
    context.deadline_ = deadline_;
    context.hook_ = hook_;
    if (context.registry_.expired()) context.registry_ = registry_;
  }

  [[nodiscard]] bool abandoned() const { return observer_ == nullptr; }

  [[nodiscard]] bool is_backed_up(const RegisteredHook& hook) const {
    return hook.stragglers > 0 && hook.stragglers >= registry_->options.max_stragglers;
  }

  /// Waits for the hook's stragglers, and for leave to start its process. That is outside its
  /// deadline, or one tenant's load could make a guard lapse for another. Throws if no straggler
  /// ends.
  Task<std::shared_ptr<void>> await_admission(RegisteredHook& hook,
                                              std::shared_ptr<SessionLink> session);
  void begin(RegisteredHook& hook);
  /// Takes the time in Tenter's queues off the hook's, and gives it.
  Duration discount_queues(Clock::time_point now);
  /// Returns whether the hook held the thread across its deadline, when no timer could fire.
  bool stop_clock();
  [[nodiscard]] std::string missed_deadline() const;
  void report(std::string_view verdict, const Verdict& answer);
  void report(std::string_view verdict, const Amendment& answer);
  void report(std::string_view verdict, const Guidance& answer);
  void report(std::string_view verdict, const detail::Remarks* remarks = nullptr,
              std::string_view reason = {});
  HookFailure report_failure(std::string_view error, bool timed_out, const SessionLink* session);
  void tell_observer(const HookReport& report) const;
  /// Logging and listeners can be slow, and that is not the next hook's doing.
  void restart_clock();
  void finish();

  /// Until the runner finishes, its hook is overdue, or the caller gives up. `session` may be null.
  Task<> wait(bool survives_cancellation, const SessionLink* session);
  /// Moves the deadline for what was not the hook's doing.
  bool is_overdue();
  Task<> report_slow_hook(const SessionLink& session);
  void leave_as_straggler();

  void on_stall(Duration held) override;

  Registry registry_;
  const HookObserver* observer_;
  /// Ahead of `signal_`, which holds the filter.
  bool has_own_state_ = false;
  asio::cancellation_signal signal_;
  Condition changed_;
  /// Null once the runner has finished.
  RegisteredHook* hook_ = nullptr;
  Clock::time_point started_ = Clock::now();
  /// The latest hook's time.
  Duration took_{};
  bool has_detached_ = false;
  Deadline deadline_ = never;
  /// When the hook counts as slow; `never` once that has been said.
  Deadline slow_at_ = never;
  bool hurried_;
  bool had_grace_ = false;
  bool awaits_admission_ = false;
  bool straggling_ = false;
  /// When the waiting caller will next look, unless woken.
  Deadline alarm_ = Deadline::min();
};

}  // namespace tenter
