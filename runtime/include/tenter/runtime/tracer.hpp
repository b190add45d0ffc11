#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include <tenter/io/http.hpp>

namespace tenter {

/// The two headers of W3C Trace Context. One that is not valid counts as absent.
struct TraceContext {
  std::string traceparent;
  std::string tracestate;
};

struct TracerOptions {
  /// What the `OTEL_*` variables, `TRACEPARENT` and `TRACESTATE` say. Nothing unless they turn
  /// tracing on. As OpenTelemetry asks, a mistake in one is a warning in the log.
  static std::optional<TracerOptions> from_environment();

  /// The whole URL that takes OTLP over HTTP, as protobuf.
  std::string endpoint = "http://localhost:4318/v1/traces";
  HttpHeaders headers;
  /// Certificates to trust, in PEM. Empty: the system's.
  std::filesystem::path ca_file;
  /// For one request; and for one batch, with its retries.
  Duration request_timeout = std::chrono::seconds{10};
  Duration batch_timeout = std::chrono::seconds{30};
  bool gzip = false;

  /// Attributes of the resource, such as `service.name`.
  std::map<std::string, std::string> resource;
  /// For the runs that have no other parent, unless a `SessionHost` runs them.
  TraceContext parent;
  /// The share of traces that are sampled. With `follows_parent`, a parent's flag decides instead.
  double sample_ratio = 1;
  bool follows_parent = true;
  /// Spans have prompts, replies, arguments, results and errors, with their secrets redacted.
  bool captures_content = false;
  /// For each piece of such content.
  std::size_t max_content_bytes = std::size_t{16} << 10U;

  /// How long a span waits for its batch to fill.
  Duration batch_delay = std::chrono::seconds{5};
  std::size_t max_batch_spans = 512;
  /// Further spans are dropped.
  std::size_t max_queued_spans = 2048;
  std::size_t max_queued_bytes = std::size_t{16} << 20U;
};

/// Counts of spans.
struct TracerStats {
  std::uint64_t exported = 0;
  /// The queue was full, or the collector did not take them.
  std::uint64_t dropped = 0;
  /// They are in the queue, or on their way.
  std::uint64_t queued = 0;
};

class SpanExporter;

/// Exports an OpenTelemetry trace of each run that is given it. It sends from a thread of its own,
/// so no run waits for the collector, and any number of loops can share it.
class Tracer {
 public:
  /// Null unless `TracerOptions::from_environment` gives options that can be used. Blocks.
  static std::shared_ptr<Tracer> from_environment();

  /// Blocks to load certificates. Throws `std::invalid_argument` for an unusable URL, header,
  /// proxy, certificate file or limit.
  explicit Tracer(TracerOptions options);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  /// Blocks for at most a second, to send what is left.
  ~Tracer();

  /// Sends the spans that have ended, without the usual delay. Blocks until they are exported or
  /// dropped, and returns false if that takes longer than `patience`.
  bool flush(Duration patience);
  [[nodiscard]] TracerStats stats() const;

 private:
  friend class SessionTrace;

  std::shared_ptr<SpanExporter> exporter_;
};

}  // namespace tenter
