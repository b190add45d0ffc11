#pragma once

#include <tenter/shell/code_tokens.hpp>

#include "programs/behaviour.hpp"

namespace tenter::shell {

/// Adds what code in another language evidently does: calls of well-known functions whose arguments
/// it spells out. A value that it computes is taken for a harmless name.
void read_one_liner(std::string_view code, Language language, Behaviour& behaviour);

}  // namespace tenter::shell
