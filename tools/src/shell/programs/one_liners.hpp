#pragma once

#include "shell/programs/behaviour.hpp"
#include "shell/programs/code_tokens.hpp"

namespace tenter::shell {

/// Stands for whatever database a one-liner hands a statement to.
inline constexpr std::string_view embedded_sql_client = "sql";

/// Adds what code in another language evidently does: calls of well-known functions whose arguments
/// it spells out. A value that it computes is taken for a harmless name.
void read_one_liner(std::string_view code, Language language, Behaviour& behaviour);

}  // namespace tenter::shell
