#pragma once

#include <tenter/tools/invocation.hpp>

namespace tenter::risk {

/// Whether a URL that the call fetches holds anything that would be redacted from a result: a
/// token, a key of the settings, or a value from the workspace's secret files. Blocks.
bool sends_secret(const Invocation& call);

}  // namespace tenter::risk
