#include <boost/asio/execution_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <tenter/io/task.hpp>

namespace tenter {
namespace {

constexpr std::size_t pool_threads = 8;

/// A service, so that the threads are joined before the loop destroys the frames that they use.
class BlockingPool : public asio::execution_context::service {
 public:
  static inline asio::execution_context::id id;

  explicit BlockingPool(asio::execution_context& context) : service{context} {}

  template <class Handler>
  void submit(std::function<void()> job, Handler handler) {
    auto loop = asio::prefer(asio::get_associated_executor(handler),
                             asio::execution::outstanding_work.tracked);
    asio::post(threads_, [job = std::move(job), handler = std::move(handler), loop]() mutable {
      std::exception_ptr failure;
      try {
        job();
      } catch (...) {
        failure = std::current_exception();
      }
      asio::post(loop, [handler = std::move(handler), failure = std::move(failure)]() mutable {
        std::move(handler)(std::move(failure));
      });
    });
  }

 private:
  void shutdown() override { threads_.join(); }

  asio::thread_pool threads_{pool_threads};
};

}  // namespace

Task<> detail::run_off_loop(std::function<void()> job) {
  return asio::async_initiate<const asio::use_awaitable_t<>&, void(std::exception_ptr)>(
      [](auto handler, std::function<void()> work) {
        auto& loop = asio::query(asio::get_associated_executor(handler), asio::execution::context);
        asio::use_service<BlockingPool>(loop).submit(std::move(work), std::move(handler));
      },
      asio::use_awaitable, std::move(job));
}

}  // namespace tenter
