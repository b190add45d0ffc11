#include "network/tenant_places.hpp"

#include <tenter/io/cancellation.hpp>
#include <tenter/io/condition.hpp>

namespace tenter {
namespace {

constexpr Duration poll_interval = std::chrono::milliseconds{20};

}  // namespace

Task<std::shared_ptr<void>> TenantPlaces::take(std::string tenant, std::size_t share) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  for (Condition pause; !is_cancelled(caller);) {
    if (auto place = try_to_take(tenant, share)) co_return place;
    co_await pause.wait(deadline_after(poll_interval));
  }
  co_return nullptr;
}

std::shared_ptr<void> TenantPlaces::try_to_take(const std::string& tenant, std::size_t share) {
  const std::scoped_lock lock{mutex_};
  if (taken_[tenant] >= share) return nullptr;
  ++taken_[tenant];
  return {this, [tenant](TenantPlaces* places) {
            const std::scoped_lock releasing{places->mutex_};
            if (--places->taken_[tenant] == 0) places->taken_.erase(tenant);
          }};
}

}  // namespace tenter
