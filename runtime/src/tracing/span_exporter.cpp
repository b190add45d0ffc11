#include "tracing/span_exporter.hpp"

#include <algorithm>
#include <cmath>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/random.hpp>
#include <tenter/io/text.hpp>

#include "async/clock.hpp"
#include "http/whole_response.hpp"
#include "log/log.hpp"
#include "retry/api_error.hpp"
#include "retry/retry.hpp"
#include "rpc/json_rpc.hpp"
#include "text/exception_text.hpp"
#include "tracing/otlp.hpp"
#include "web/compression.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;

constexpr Duration closing_patience = 1s;
constexpr Duration between_warnings = 1min;
constexpr Duration max_throttling = 5min;
/// Many collectors pass a batch on over gRPC, which takes 4 MiB.
constexpr std::size_t max_batch_bytes = std::size_t{3} << 20U;
constexpr std::size_t max_response_bytes = std::size_t{64} << 10U;

class CollectorResponse final : public ResponseReader {
 public:
  void on_head(const ResponseHead& head) override {
    whole.on_head(head);
    retry_after = RetryAdvice::from(head).retry_after;
  }
  void on_body(std::string_view bytes) override { whole.on_body(bytes); }
  [[nodiscard]] bool satisfied() const override { return whole.satisfied(); }

  WholeResponse whole{max_response_bytes};
  std::optional<Duration> retry_after;
};

bool is_retryable(unsigned status) {
  return status == 429 || status == 502 || status == 503 || status == 504;
}

/// The body is left out, because it may quote the key.
std::string refusal(unsigned status) {
  std::string_view remedy = "see its log";
  if (status == 401 || status == 403) remedy = "check the key in OTEL_EXPORTER_OTLP_HEADERS";
  if (status / 100 == 3 || status == 404 || status == 405) remedy = "check the endpoint's URL";
  if (status == 413) remedy = "lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE";
  return fmt::format("the collector answered HTTP {}; {}", status, remedy);
}

void warn_of_drops(std::uint64_t count, std::string_view cause) {
  log_warning("tracing has dropped {} span{}: {}", count, count == 1 ? "" : "s",
              printable_line(cause));
}

HttpEndpointOptions endpoint_of(const TracerOptions& options) {
  HttpHeaders headers = options.headers;
  headers.emplace_back("Content-Type", "application/x-protobuf");
  if (options.gzip) headers.emplace_back("Content-Encoding", "gzip");
  return {.url = Url::parse(options.endpoint, "the collector's endpoint"),
          .headers = std::move(headers),
          .ca_file = options.ca_file,
          .connect_timeout = options.request_timeout,
          .idle_timeout = options.request_timeout,
          .total_timeout = options.request_timeout};
}

}  // namespace

SpanExporter::SpanExporter(TracerOptions options)
    : options_{std::move(options)},
      version_{detail::own_identity().at("version").as_string()},
      endpoint_{std::make_unique<HttpEndpoint>(endpoint_of(options_))} {
  if (std::isnan(options_.sample_ratio) || options_.sample_ratio < 0 || options_.sample_ratio > 1)
    throw std::invalid_argument{"a tracer's sample_ratio must be from 0 to 1"};
  if (options_.max_batch_spans == 0 || options_.max_queued_spans == 0)
    throw std::invalid_argument{"a tracer's batch and queue need room for at least one span"};
  options_.max_batch_spans = std::min(options_.max_batch_spans, options_.max_queued_spans);
  options_.resource.insert({{"service.name", "tenter"},
                            {"service.instance.id", random_id(20)},
                            {"telemetry.sdk.name", "tenter"},
                            {"telemetry.sdk.language", "cpp"},
                            {"telemetry.sdk.version", version_}});
  thread_ = std::thread{[this] {
    asio::co_spawn(*loop_, export_batches(),
                   asio::bind_cancellation_slot(
                       cancellation_.slot(),
                       [this](const std::exception_ptr& /*cancelled*/) { loop_->stop(); }));
    loop_->run();
  }};
}

TracerStats SpanExporter::stats() const {
  const std::scoped_lock lock{mutex_};
  return stats_;
}

void SpanExporter::submit(std::string span) {
  std::unique_lock lock{mutex_};
  if (is_closing_) return;
  if (queue_.size() >= options_.max_queued_spans ||
      queued_bytes_ + span.size() > options_.max_queued_bytes) {
    drop(lock, 1, "the queue is full; check the collector, or raise OTEL_BSP_MAX_QUEUE_SIZE");
    return;
  }
  if (queue_.empty()) oldest_due_ = deadline_after(options_.batch_delay);
  const bool fills_batch =
      queued_bytes_ < max_batch_bytes && queued_bytes_ + span.size() >= max_batch_bytes;
  queued_bytes_ += span.size();
  queue_.push_back(std::move(span));
  ++accepted_;
  ++stats_.queued;
  if (queue_.size() == 1 || queue_.size() == options_.max_batch_spans || fills_batch) wake();
}

bool SpanExporter::flush(Duration patience) {
  std::unique_lock lock{mutex_};
  const std::uint64_t wanted = flushed_ = accepted_;
  wake();
  return settled_.wait_until(lock, deadline_after(patience, std::chrono::steady_clock::now()),
                             [&] { return accepted_ - stats_.queued >= wanted; });
}

void SpanExporter::close(Duration patience) {
  std::unique_lock lock{mutex_};
  is_closing_ = true;
  lock.unlock();
  flush(patience);
  asio::post(*loop_, [this] { cancellation_.emit(asio::cancellation_type::terminal); });
  thread_.join();
  if (stats_.queued > 0) cause_ = "the collector did not answer in time; check that it is running";
  if (untold_ + stats_.queued > 0) warn_of_drops(untold_ + stats_.queued, cause_);

  queue_.clear();
  endpoint_.reset();
  loop_->restart();
  loop_->poll();
  cancellation_.slot().clear();
  // A loop's destructor waits for a look-up of the collector's name, which nothing can cancel.
  if (!loop_->stopped()) std::thread{[loop = std::move(loop_)] {}}.detach();
}

Task<> SpanExporter::export_batches() {
  while (true) {
    while (Clock::now() < next_batch_due()) co_await woken_.wait(next_batch_due());
    const std::vector<std::string> batch = take_batch();
    const auto caller = co_await asio::this_coro::cancellation_state;
    Attempt last;
    try {
      last = co_await deliver(batch);
    } catch (...) {
      if (is_cancelled(caller)) throw;
      last.problem = current_exception_text();
    }
    settle(batch.size(), last);
  }
}

Task<SpanExporter::Attempt> SpanExporter::deliver(std::span<const std::string> batch) {
  std::string body = otlp::export_request(options_.resource, version_, batch);
  if (options_.gzip) body = gzipped(body);
  const Deadline deadline = deadline_after(options_.batch_timeout);
  Deadline next = throttled_until_;
  for (int attempts = 1;; ++attempts) {
    while (Clock::now() < next && !is_closing()) co_await woken_.wait(next);
    if (Clock::now() < throttled_until_)
      co_return Attempt{"the collector has asked for a pause; give it more capacity"};
    const bool is_last = is_closing();
    Attempt attempt = co_await post(body, std::max<Duration>(deadline - Clock::now(), 1ms));
    next = std::max(deadline_after(jittered_backoff(attempts)), throttled_until_);
    if (!attempt.may_retry || is_last || next >= deadline) co_return attempt;
  }
}

Task<SpanExporter::Attempt> SpanExporter::post(std::string_view body, Duration timeout) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  const HttpRequest request{.body = {&body, 1}, .timeout = timeout};
  CollectorResponse response;
  try {
    co_await endpoint_->send(request, response);
  } catch (const HttpError& error) {
    if (is_cancelled(caller)) throw;
    co_return Attempt{error.what(), error.transient()};
  }
  const unsigned status = response.whole.status;
  if (is_retryable(status) && response.retry_after)
    throttled_until_ = deadline_after(std::min(*response.retry_after, max_throttling));
  if (!response.whole.ok()) co_return Attempt{refusal(status), is_retryable(status)};
  const std::uint64_t rejected = otlp::rejected_spans(response.whole.body);
  if (rejected == 0) co_return Attempt{};
  co_return Attempt{"the collector rejected them; see its log", false, rejected};
}

Deadline SpanExporter::next_batch_due() const {
  const std::scoped_lock lock{mutex_};
  if (queue_.empty()) return never;
  if (is_closing_) return Deadline::min();
  const bool is_due = queue_.size() >= options_.max_batch_spans ||
                      queued_bytes_ >= max_batch_bytes || accepted_ - queue_.size() < flushed_;
  return std::max(is_due ? Deadline::min() : oldest_due_, throttled_until_);
}

std::vector<std::string> SpanExporter::take_batch() {
  const std::scoped_lock lock{mutex_};
  std::vector<std::string> batch;
  std::size_t bytes = 0;
  while (!queue_.empty() && batch.size() < options_.max_batch_spans && bytes < max_batch_bytes) {
    bytes += batch.emplace_back(std::move(queue_.front())).size();
    queue_.pop_front();
  }
  queued_bytes_ -= bytes;
  return batch;
}

void SpanExporter::settle(std::size_t count, const Attempt& attempt) {
  const std::uint64_t lost = attempt.problem.empty()
                                 ? 0
                                 : std::min<std::uint64_t>(attempt.rejected.value_or(count), count);
  std::unique_lock lock{mutex_};
  stats_.queued -= count;
  stats_.exported += count - lost;
  settled_.notify_all();
  if (lost > 0) drop(lock, lost, attempt.problem);
}

void SpanExporter::wake() {
  asio::post(*loop_, [this] { woken_.notify_all(); });
}

bool SpanExporter::is_closing() const {
  const std::scoped_lock lock{mutex_};
  return is_closing_;
}

void SpanExporter::drop(std::unique_lock<std::mutex>& lock, std::uint64_t count,
                        std::string_view why) {
  stats_.dropped += count;
  untold_ += count;
  cause_ = why;
  if (is_closing_ || Clock::now() < next_warning_) return;
  next_warning_ = deadline_after(between_warnings);
  count = std::exchange(untold_, 0);
  lock.unlock();
  warn_of_drops(count, why);
}

std::shared_ptr<Tracer> Tracer::from_environment() {
  std::optional<TracerOptions> options = TracerOptions::from_environment();
  try {
    if (options) return std::make_shared<Tracer>(std::move(*options));
  } catch (const std::invalid_argument& mistake) {
    log_warning("no traces are exported: {}", printable_line(mistake.what()));
  }
  return nullptr;
}

Tracer::Tracer(TracerOptions options)
    : exporter_{std::make_shared<SpanExporter>(std::move(options))} {}

Tracer::~Tracer() {  // NOLINT(bugprone-exception-escape): as joining a thread may
  exporter_->close(closing_patience);
}

bool Tracer::flush(Duration patience) {
  return exporter_->flush(patience);
}

TracerStats Tracer::stats() const {
  return exporter_->stats();
}

}  // namespace tenter
