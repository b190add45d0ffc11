#pragma once

#include <functional>
#include <string_view>

namespace tenter {

enum class LogLevel { debug, info, warning, error };

/// Gets one message, with no line break at its end. Any thread may call it, several at once, and
/// one of them is the loop's, so it should not block. What it throws is ignored.
using Logger = std::function<void(LogLevel, std::string_view)>;

/// Sends the messages of Tenter and its hooks to `logger`, for the whole process. An empty one
/// restores the default, which is spdlog's default logger.
void set_logger(Logger logger);

/// Logs `message` as it is. Pass what a model or a tool wrote through `printable_line` first.
void write_log(LogLevel level, std::string_view message) noexcept;

}  // namespace tenter
