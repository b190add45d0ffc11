#include "host_group.hpp"

#include "runs/node.hpp"

namespace tenter {

HostGroup::HostGroup(const Journal& journal, const HostLimits& limits, bool keeps_tenants_together)
    : store_{std::dynamic_pointer_cast<SqlStore>(JournalStore::of(journal))},
      node_{std::make_shared<Node>(
          limits, keeps_tenants_together ? Node::Affinity::tenant : Node::Affinity::session)} {
  if (!store_) throw std::invalid_argument{"hosts need a journal in SQLite or PostgreSQL"};
  store_->shared_by_hosts = node_;
}

bool HostGroup::has_hung_for(Duration time) const {
  return node_->has_hung_for(time);
}

Task<bool> HostGroup::can_write() const {
  return store_->can_write();
}

}  // namespace tenter
