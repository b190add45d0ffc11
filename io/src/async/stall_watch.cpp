#include "async/stall_watch.hpp"

#include <algorithm>

#include <boost/asio/io_context.hpp>

namespace tenter {
namespace {

/// Who has the thread, and since when.
struct Holder {
  std::uint64_t id = 0;
  Clock::time_point since;
  Duration threshold = Duration::max();
};

thread_local Holder holder;
thread_local std::uint64_t last_id = 0;
thread_local boost::intrusive::list<StallWatch, boost::intrusive::constant_time_size<false>>
    watches;

}  // namespace

/// One uninterrupted turn on the thread. It knows its watch by id only, because an executor can
/// outlive the watch: a hook may open a socket with it and keep the socket.
class StallWatch::Turn {
 public:
  explicit Turn(const Holder& next) : outer_{std::exchange(holder, next)} {}
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  ~Turn() {
    holder = outer_;
    if (holder.id != 0) holder.since = Clock::now();  // A nested turn is not the outer one's work.
  }

  static void judge() {
    const auto now = Clock::now();
    if (now - holder.since < holder.threshold) return;
    const auto watch = std::ranges::find(watches, holder.id, &StallWatch::id_);
    if (watch != watches.end()) watch->checkpoint(now);
  }

 private:
  Holder outer_;
};

template <class Inner>
class StallWatch::Executor {
 public:
  Executor(Inner inner, std::uint64_t id, Duration threshold) noexcept
      : inner_{std::move(inner)}, id_{id}, threshold_{threshold} {}

  template <class Property>
  auto query(const Property& property) const noexcept
      -> decltype(asio::query(std::declval<const Inner&>(), property)) {
    return asio::query(inner_, property);
  }

  template <class Property>
  auto require(const Property& property) const
      -> Executor<std::decay_t<decltype(asio::require(std::declval<const Inner&>(), property))>> {
    return {asio::require(inner_, property), id_, threshold_};
  }

  template <class Function>
  void execute(Function function) const {
    inner_.execute([id = id_, threshold = threshold_, function = std::move(function)]() mutable {
      // A `post` passes through its executor twice, and reading the clock is most of a turn's cost.
      if (holder.id == id) return std::move(function)();
      const Turn turn{{id, Clock::now(), threshold}};
      std::move(function)();
      Turn::judge();
    });
  }

  friend bool operator==(const Executor& left, const Executor& right) noexcept {
    return left.inner_ == right.inner_;
  }

 private:
  Inner inner_;
  std::uint64_t id_;
  Duration threshold_;
};

QueueWait::QueueWait(std::function<Clock::time_point()> until) : until_{std::move(until)} {
  if (holder.id == 0) return;
  // The list is in the order of the ids, and ours is likely to be recent.
  const auto watch = std::find_if(watches.rbegin(), watches.rend(),
                                  [](const StallWatch& one) { return one.id_ <= holder.id; });
  if (watch == watches.rend() || watch->id_ != holder.id) return;
  watch_ = &*watch;
  watch_->waits_.push_back(*this);
  watch_->has_queued_ = true;
}

QueueWait::~QueueWait() {
  if (is_linked()) report();
}

void QueueWait::report() {
  const Clock::time_point until = std::max(since_, until_());
  watch_->queue_time_ += until - std::exchange(since_, until);
}

Duration StallWatch::take_queue_time() {
  for (QueueWait& wait : waits_) wait.report();
  return std::exchange(queue_time_, {});
}

StallWatch::StallWatch(Duration threshold) : id_{++last_id}, threshold_{threshold} {
  watches.push_back(*this);
}

void StallWatch::launch_watched(const asio::any_io_executor& executor, asio::cancellation_slot slot,
                                RootTask task, Clock::time_point now) {
  using Loop = asio::io_context::executor_type;
  const Turn turn{{id_, now, threshold_}};
  if (executor.target_type() == typeid(Loop)) {
    launch(Executor<Loop>{*executor.target<Loop>(), id_, threshold_}, slot, std::move(task));
  } else {
    launch(executor, slot, std::move(task));  // A strand, say: only this first turn is timed.
  }
  if (is_linked()) checkpoint(Clock::now());
}

void StallWatch::excuse(Clock::time_point now) const {
  if (holder.id == id_) holder.since = now;
}

Duration StallWatch::checkpoint(Clock::time_point now) {
  if (holder.id != id_) return {};
  const Duration held = now - std::exchange(holder.since, now);
  if (held >= threshold_) on_stall(held);
  return held;
}

}  // namespace tenter
