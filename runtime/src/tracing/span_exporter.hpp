#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/io_context.hpp>

#include <tenter/io/condition.hpp>
#include <tenter/runtime/tracer.hpp>

#include "http/endpoint.hpp"

namespace tenter {

/// What stands behind a `Tracer`: a bounded queue of spans, and the thread that posts them in
/// batches. Any thread may use it. Hooks that outlast their run can hold it after it is closed.
class SpanExporter {
 public:
  explicit SpanExporter(TracerOptions options);

  [[nodiscard]] const TracerOptions& options() const { return options_; }
  [[nodiscard]] TracerStats stats() const;

  /// Takes an encoded span, or drops it. Never waits for the collector.
  void submit(std::string span);
  bool flush(Duration patience);
  /// Flushes with no retries, and ends the thread. It must be called once.
  void close(Duration patience);

 private:
  /// What one request came to.
  struct Attempt {
    /// Empty if the collector took all of the spans.
    std::string problem;
    bool may_retry = false;
    /// Absent: all, if there is a problem.
    std::optional<std::uint64_t> rejected;
  };

  // On the exporter's thread.
  Task<> export_batches();
  Task<Attempt> deliver(std::span<const std::string> batch);
  Task<Attempt> post(std::string_view body, Duration timeout);
  [[nodiscard]] Deadline next_batch_due() const;
  std::vector<std::string> take_batch();
  void settle(std::size_t count, const Attempt& attempt);

  void wake();
  [[nodiscard]] bool is_closing() const;
  /// Counts them, and warns unless it has just done so. It may give up the lock.
  void drop(std::unique_lock<std::mutex>& lock, std::uint64_t count, std::string_view why);

  TracerOptions options_;
  std::string version_;

  mutable std::mutex mutex_;
  std::condition_variable settled_;
  std::deque<std::string> queue_;
  std::size_t queued_bytes_ = 0;
  Deadline oldest_due_;
  TracerStats stats_;
  /// Of all the spans that have entered the queue: how many, and how many a flush has asked for.
  std::uint64_t accepted_ = 0;
  std::uint64_t flushed_ = 0;
  bool is_closing_ = false;
  /// The drops that no warning has told of, and the cause of the latest.
  std::uint64_t untold_ = 0;
  std::string cause_;
  Deadline next_warning_ = Deadline::min();

  std::unique_ptr<asio::io_context> loop_ = std::make_unique<asio::io_context>(1);
  std::unique_ptr<HttpEndpoint> endpoint_;
  Condition woken_;
  /// The collector has asked for no requests until then.
  Deadline throttled_until_ = Deadline::min();
  asio::cancellation_signal cancellation_;
  std::thread thread_;
};

}  // namespace tenter
