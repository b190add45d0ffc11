#pragma once

#include <memory>

// For what is dear to make and may soon be wanted again. Any thread may call these.
namespace tenter {

/// Owns `thing` until ten seconds from now, unless too much is kept already. It then lets go on a
/// thread of its own, so that no timer keeps a loop from ending.
void keep_while_idle(std::shared_ptr<const void> thing);

/// Lets go at once, if it is kept.
void stop_keeping(const std::shared_ptr<const void>& thing);

}  // namespace tenter
