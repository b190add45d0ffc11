#pragma once

#include <string>
#include <string_view>

#include "store/statement.hpp"

namespace tenter::postgres {

/// PostgreSQL's text holds neither NUL nor invalid UTF-8. Such a byte is stored as the byte 1 and
/// two hexadecimal digits, as is the byte 1 itself. All other text is stored as it is.
std::string escaped(std::string_view bytes);
std::string unescaped(std::string_view text);

/// A parameter, as PostgreSQL reads it from text.
std::string text_of(const Statement::Value& value);

/// The statement with `$1` for `?1`, and with the parts that are for PostgreSQL alone.
std::string dialect_of(std::string_view sql);

}  // namespace tenter::postgres
