#include "server/json_log.hpp"

#include <poll.h>
#include <unistd.h>

#include <climits>
#include <map>

#include <boost/json/serialize.hpp>
#include <fmt/chrono.h>
#include <spdlog/async.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>

#include <tenter/io/json_line.hpp>
#include <tenter/io/text.hpp>
#include <tenter/runtime/events.hpp>

#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_queued_lines = 8192;
constexpr std::size_t max_message_characters = 2000;
constexpr std::size_t max_recent_messages = 1024;
constexpr int patience_ms = 1000;
/// Its messages are JSON objects already.
constexpr const char* fields_logger = "fields";

std::string line_of(const spdlog::details::log_msg& entry) {
  const std::string_view payload{entry.payload.data(), entry.payload.size()};
  const std::string object =
      entry.logger_name == fields_logger
          ? std::string{payload}
          : json::serialize(json::object{{"message", preview(payload, max_message_characters)}});
  return fmt::format(R"({{"time":"{:%FT%T}.{:03}Z","level":"{}",{}{})",
                     fmt::gmtime(std::chrono::system_clock::to_time_t(entry.time)),
                     entry.time.time_since_epoch() / 1ms % 1000,
                     spdlog::level::to_string_view(entry.level), as_one_line(object.substr(1)),
                     '\n');
}

class StderrSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  explicit StderrSink(std::shared_ptr<const std::atomic<bool>> drops_repeats)
      : drops_repeats_{std::move(drops_repeats)} {}

 protected:
  void sink_it_(const spdlog::details::log_msg& entry) override {
    if (entry.logger_name != fields_logger && is_repeat(entry) && *drops_repeats_) return;
    const std::string line = line_of(entry);
    for (std::string_view rest = line; !rest.empty();) {
      pollfd target{STDERR_FILENO, POLLOUT, 0};
      is_stuck_ = ::poll(&target, 1, is_stuck_ ? 0 : patience_ms) == 0;
      const auto written =
          is_stuck_ ? -1
                    : ::write(target.fd, rest.data(), std::min<std::size_t>(rest.size(), PIPE_BUF));
      if (written < 0) return;
      rest.remove_prefix(written);
    }
  }

  void flush_() override {}

 private:
  bool is_repeat(const spdlog::details::log_msg& entry) {
    if (recent_.size() >= max_recent_messages) recent_.clear();
    const std::string_view message{entry.payload.data(), entry.payload.size()};
    auto& logged = recent_[std::hash<std::string_view>{}(message)];
    if (std::chrono::abs(entry.time - logged) < 1s) return true;
    logged = entry.time;
    return false;
  }

  std::shared_ptr<const std::atomic<bool>> drops_repeats_;
  /// When each was last logged, by its hash.
  std::map<std::size_t, spdlog::log_clock::time_point> recent_;
  bool is_stuck_ = false;
};

}  // namespace

JsonLog::JsonLog() {
  const auto thread = std::make_shared<spdlog::details::thread_pool>(max_queued_lines, 1);
  const auto sink = std::make_shared<StderrSink>(drops_repeats_);
  const auto logger = [&](const char* name) {
    return std::make_shared<spdlog::async_logger>(name, sink, thread,
                                                  spdlog::async_overflow_policy::overrun_oldest);
  };
  spdlog::set_default_logger(logger("tenter"));
  spdlog::register_logger(logger(fields_logger));
  sink_ = sink;
  thread_ = thread;
}

JsonLog::~JsonLog() {
  spdlog::drop(fields_logger);
  send_logs_to_stderr();
}

void log_fields(std::string_view message, json::object fields) {
  fields["message"] = message;
  if (const auto logger = spdlog::get(fields_logger)) logger->info(json::serialize(fields));
}

void log_event(const Event& event) {
  if (event.type != EventType::run_finished) return;
  json::object fields = to_json(*event.result);
  fields.erase("text");
  if (event.result->status != RunStatus::failed) fields.erase("error");
  log_fields("run", std::move(fields));
}

}  // namespace tenter::app
