#include "runs/process_gate.hpp"

#include <atomic>
#include <utility>

#include <boost/asio/post.hpp>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/condition.hpp>

namespace tenter {

/// A place in the queue, and then the permit.
class ProcessGate::Ticket {
 public:
  /// `loop` is that of a caller who will wait.
  Ticket(std::shared_ptr<ProcessGate> gate, std::string tenant, asio::any_io_executor loop)
      : gate_{std::move(gate)}, tenant_{std::move(tenant)} {
    const std::scoped_lock lock{gate_->mutex_};
    gate_->queue_.push(tenant_, this);
    gate_->admit_waiting();
    if (admitted_ || !loop) return;
    loop_ = std::move(loop);
    called_ = std::make_shared<Condition>();
  }
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;

  ~Ticket() {  // NOLINT(bugprone-exception-escape): only if memory runs out
    const std::scoped_lock lock{gate_->mutex_};
    if (!admitted_) gate_->queue_.admit_at_once(tenant_, this);
    gate_->queue_.release(tenant_);
    gate_->admit_waiting();
  }

  /// Under the gate's lock, on any thread.
  void admit() {
    admitted_ = true;
    if (called_) asio::post(loop_, [called = called_] { called->notify_one(); });
  }

  [[nodiscard]] bool is_admitted() const { return admitted_; }
  Task<> wait() { return called_->wait(); }

 private:
  std::shared_ptr<ProcessGate> gate_;
  std::string tenant_;
  std::atomic<bool> admitted_ = false;
  asio::any_io_executor loop_;
  std::shared_ptr<Condition> called_;
};

Task<std::shared_ptr<void>> ProcessGate::enter(std::string tenant) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  const auto loop = co_await asio::this_coro::executor;
  const auto ticket = std::make_shared<Ticket>(shared_from_this(), std::move(tenant), loop);
  while (!ticket->is_admitted()) {
    if (is_cancelled(caller)) co_return nullptr;
    co_await ticket->wait();
  }
  co_return ticket;
}

std::shared_ptr<void> ProcessGate::try_to_enter(std::string tenant) {
  const auto ticket =
      std::make_shared<Ticket>(shared_from_this(), std::move(tenant), asio::any_io_executor{});
  return ticket->is_admitted() ? ticket : nullptr;
}

void ProcessGate::admit_waiting() {
  while (const auto next = queue_.admit()) (*next)->admit();
}

}  // namespace tenter
