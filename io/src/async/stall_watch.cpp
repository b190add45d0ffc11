#include "async/stall_watch.hpp"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>

#include <boost/asio/io_context.hpp>

namespace tenter {

/// How an executor finds its watch. It can outlive the watch, since a hook may open a socket with
/// it and keep the socket, and it is copied too often to count references. So a slot is never
/// freed, and its generation tells when it has been given up.
struct StallWatch::Slot {
  std::atomic<std::uint64_t> generation = 0;
  StallWatch* watch = nullptr;
  Slot* next_free = nullptr;
};

namespace {

using Slot = StallWatch::Slot;

/// Of the process and not of a thread, because a strand moves between threads.
class Slots {
 public:
  static Slots& all() {
    static auto* const slots = new Slots;
    return *slots;
  }

  Slot* take() {
    const std::scoped_lock lock{mutex_};
    return free_ ? std::exchange(free_, free_->next_free) : &slots_.emplace_back();
  }

  void put_back(Slot* slot) {
    const std::scoped_lock lock{mutex_};
    slot->next_free = std::exchange(free_, slot);
  }

 private:
  std::mutex mutex_;
  std::deque<Slot> slots_;
  Slot* free_ = nullptr;
};

/// Saves most chains the lock.
struct SpareSlot {
  ~SpareSlot() {
    if (slot) Slots::all().put_back(std::exchange(slot, nullptr));
  }

  Slot* slot = nullptr;
};

thread_local SpareSlot spare;

struct WatchRef {
  Slot* slot = nullptr;
  std::uint64_t generation = 0;

  [[nodiscard]] StallWatch* get() const {
    return slot && slot->generation == generation ? slot->watch : nullptr;
  }
};

/// Whose code this thread is running, and since when.
struct Holder {
  WatchRef watch;
  Clock::time_point since;
};

thread_local Holder holder;

}  // namespace

/// One uninterrupted stretch of a watched task on a thread.
class StallWatch::Slice {
 public:
  explicit Slice(const Holder& next) : outer_{std::exchange(holder, next)} {}
  Slice(const Slice&) = delete;
  Slice& operator=(const Slice&) = delete;

  ~Slice() {
    holder = outer_;
    if (holder.watch.slot)
      holder.since = Clock::now();  // A nested one is not the outer one's work.
  }

  static void judge() {
    if (StallWatch* watch = holder.watch.get()) watch->checkpoint(Clock::now());
  }

 private:
  Holder outer_;
};

template <class Inner>
class StallWatch::Executor {
 public:
  Executor(Inner inner, WatchRef watch) noexcept : inner_{std::move(inner)}, watch_{watch} {}

  template <class Property>
  auto query(const Property& property) const noexcept
      -> decltype(asio::query(std::declval<const Inner&>(), property)) {
    return asio::query(inner_, property);
  }

  template <class Property>
  auto require(const Property& property) const
      -> Executor<std::decay_t<decltype(asio::require(std::declval<const Inner&>(), property))>> {
    return {asio::require(inner_, property), watch_};
  }

  /// For what a type-erased executor cannot be required to do, such as to keep its loop running.
  template <class Property>
    requires std::same_as<Inner, asio::any_io_executor> &&
             asio::can_prefer_v<const Inner&, Property>
  Executor prefer(const Property& property) const {
    return {asio::prefer(inner_, property), watch_};
  }

  template <class Function>
  void execute(Function function) const {
    inner_.execute([watch = watch_, function = std::move(function)]() mutable {
      // A `post` passes through its executor twice, and reading the clock is most of a slice's
      // cost.
      if (watch.get() == holder.watch.get()) return std::move(function)();
      const Slice slice{{watch, Clock::now()}};
      std::move(function)();
      Slice::judge();
    });
  }

  friend bool operator==(const Executor& left, const Executor& right) noexcept {
    return left.inner_ == right.inner_;
  }

 private:
  Inner inner_;
  WatchRef watch_;
};

QueueWait::QueueWait(std::function<Clock::time_point()> until)
    : until_{std::move(until)}, watch_{holder.watch.get()} {
  if (!watch_) return;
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

StallWatch::StallWatch(Duration threshold)
    : slot_{spare.slot ? std::exchange(spare.slot, nullptr) : Slots::all().take()},
      threshold_{threshold} {
  slot_->watch = this;
}

void StallWatch::dismiss() {
  if (!slot_) return;
  ++slot_->generation;
  if (Slot* other = std::exchange(spare.slot, std::exchange(slot_, nullptr)))
    Slots::all().put_back(other);
}

void StallWatch::launch_watched(const asio::any_io_executor& executor, asio::cancellation_slot slot,
                                RootTask task, Clock::time_point now) {
  using Loop = asio::io_context::executor_type;
  const WatchRef self{slot_, slot_->generation};
  const Slice slice{{self, now}};
  if (executor.target_type() == typeid(Loop)) {
    launch(Executor<Loop>{*executor.target<Loop>(), self}, slot, std::move(task));
  } else {
    launch(Executor<asio::any_io_executor>{executor, self}, slot, std::move(task));
  }
  Slice::judge();
}

void StallWatch::excuse(Clock::time_point now) const {
  if (holder.watch.get() == this) holder.since = now;
}

Duration StallWatch::checkpoint(Clock::time_point now) {
  if (holder.watch.get() != this) return {};
  const Duration held = now - std::exchange(holder.since, now);
  if (held >= threshold_) on_stall(held);
  return held;
}

}  // namespace tenter
