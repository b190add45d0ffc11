#include "async/handoff.hpp"

#include <condition_variable>
#include <mutex>

#include <boost/asio/execution_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "async/virtual_time.hpp"

namespace tenter {
namespace {

/// Holds up its loop's destruction until every handoff has ended.
class Outstanding : public asio::execution_context::service {
 public:
  static inline asio::execution_context::id id;

  explicit Outstanding(asio::execution_context& loop) : service{loop} {}

  class Entry {
   public:
    explicit Entry(Outstanding& owner) : owner_{owner} { owner_.change(1); }
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() { owner_.change(-1); }

   private:
    Outstanding& owner_;
  };

 private:
  void change(int by) {
    const std::scoped_lock lock{mutex_};
    count_ += by;
    if (count_ == 0) none_left_.notify_all();
  }

  void shutdown() override {
    std::unique_lock lock{mutex_};
    none_left_.wait(lock, [this] { return count_ == 0; });
  }

  std::mutex mutex_;
  std::condition_variable none_left_;
  long count_ = 0;
};

template <class Handler>
class HandlerHandoff final : public Handoff {
 public:
  HandlerHandoff(const asio::any_io_executor& loop, Handler handler)
      : entry_{asio::use_service<Outstanding>(asio::query(loop, asio::execution::context))},
        loop_{asio::prefer(loop, asio::execution::outstanding_work.tracked)},
        handler_{std::move(handler)} {}

  void resume(std::exception_ptr failure) override {
    asio::post(loop_, [handler = std::move(handler_), failure = std::move(failure)]() mutable {
      std::move(handler)(std::move(failure));
    });
  }

 private:
  Outstanding::Entry entry_;  // First, so that it ends last.
  OutsideWork outside_work_;
  asio::any_io_executor loop_;
  Handler handler_;
};

}  // namespace

Task<> hand_off(std::function<void(std::unique_ptr<Handoff>)> take) {
  return asio::async_initiate<const asio::use_awaitable_t<>&, void(std::exception_ptr)>(
      []<class Handler>(Handler handler, const auto& taker) {
        const asio::any_io_executor loop = asio::get_associated_executor(handler);
        taker(std::make_unique<HandlerHandoff<Handler>>(loop, std::move(handler)));
      },
      asio::use_awaitable, std::move(take));
}

}  // namespace tenter
