#include "runs/process_gate.hpp"

#include <utility>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/condition.hpp>

namespace tenter {

/// A place in the queue, and then the permit.
class ProcessGate::Ticket {
 public:
  Ticket(std::shared_ptr<ProcessGate> gate, std::string tenant)
      : gate_{std::move(gate)}, tenant_{std::move(tenant)} {
    gate_->queue_.push(tenant_, this);
  }
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;

  ~Ticket() {
    if (!admitted) gate_->queue_.admit_at_once(tenant_, this);
    gate_->queue_.release(tenant_);
    gate_->admit_waiting();
  }

  bool admitted = false;
  Condition called;

 private:
  std::shared_ptr<ProcessGate> gate_;
  std::string tenant_;
};

Task<std::shared_ptr<void>> ProcessGate::enter(std::string tenant) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  const auto ticket = std::make_shared<Ticket>(shared_from_this(), std::move(tenant));
  admit_waiting();
  while (!ticket->admitted) {
    if (is_cancelled(caller)) co_return nullptr;
    co_await ticket->called.wait();
  }
  co_return ticket;
}

std::shared_ptr<void> ProcessGate::try_to_enter(std::string tenant) {
  const auto ticket = std::make_shared<Ticket>(shared_from_this(), std::move(tenant));
  admit_waiting();
  return ticket->admitted ? ticket : nullptr;
}

void ProcessGate::admit_waiting() {
  while (const auto next = queue_.admit()) {
    (*next)->admitted = true;
    (*next)->called.notify_one();
  }
}

}  // namespace tenter
