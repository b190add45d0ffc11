#pragma once

#include <optional>

#include <tenter/tools/invocation.hpp>

namespace tenter {

/// A call, for rules to judge, of those commands of `requested` whose words still stand in
/// `rewritten`, in their order. A hook may put a command behind a program that the analysis cannot
/// see through. Gives nothing if none is left. Its commands and files keep the indexes (`parent`,
/// `source`, `command`) that they had in `requested`, so nothing may follow those.
std::optional<Invocation> surviving_commands(const Invocation& requested,
                                             const Invocation& rewritten);

}  // namespace tenter
