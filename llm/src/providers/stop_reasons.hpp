#pragma once

#include <string_view>

namespace tenter {

/// What a server's word for the end of a reply means.
enum class StopKind { unknown, whole, length, filtered, paused, broken, overflow };

/// In any API and letter case.
StopKind kind_of_stop(std::string_view reason);

}  // namespace tenter
