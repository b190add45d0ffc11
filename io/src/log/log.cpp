#include <array>
#include <memory>
#include <mutex>

#include <spdlog/spdlog.h>

#include <tenter/io/log.hpp>

namespace tenter {

namespace {

struct Injected {
  std::mutex mutex;
  std::shared_ptr<const Logger> logger;
};

/// Never destroyed, because the destructors of other statics may log.
Injected& injected() {
  static auto* const instance = new Injected;
  return *instance;
}

void log_with_spdlog(LogLevel level, std::string_view message) {
  static constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                     spdlog::level::err};
  spdlog::default_logger_raw()->log(levels.at(static_cast<std::size_t>(level)),
                                    spdlog::string_view_t{message.data(), message.size()});
}

}  // namespace

void set_logger(Logger logger) {
  auto next = logger ? std::make_shared<const Logger>(std::move(logger)) : nullptr;
  const std::scoped_lock lock{injected().mutex};
  injected().logger.swap(next);
}

void write_log(LogLevel level, std::string_view message) noexcept {
  try {
    std::unique_lock lock{injected().mutex};
    const auto logger = injected().logger;
    lock.unlock();
    logger ? (*logger)(level, message) : log_with_spdlog(level, message);
  } catch (...) {  // NOLINT(bugprone-empty-catch): there is nowhere left to report it
  }
}

}  // namespace tenter
