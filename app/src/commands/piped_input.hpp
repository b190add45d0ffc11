#pragma once

#include <string>

namespace tenter::app {

/// The text that is piped or redirected into stdin; empty for a terminal. A caller may leave a pipe
/// open that it never writes to, so unless `waits`, this gives up on one that never begins.
/// Blocks, and throws `UsageError`.
std::string read_piped_input(bool waits);

}  // namespace tenter::app
