#include <algorithm>
#include <charconv>
#include <limits>

#include <boost/algorithm/string/case_conv.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <tenter/io/environment.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/runtime/tracer.hpp>

#include "log/log.hpp"

// The variables are often set for other programs, so a mistake in one must not stop a run.

namespace tenter {
namespace {

using std::chrono::milliseconds;

constexpr int max_integer = std::numeric_limits<std::int32_t>::max();

/// One that is empty counts as not set.
class Variable {
 public:
  explicit Variable(std::string name)
      : name_{std::move(name)}, value_{trimmed(environment_variable(name_.c_str()))} {}

  /// The one for traces, or else the one for all signals.
  static Variable of_exporter(const std::string& option) {
    const Variable own{"OTEL_EXPORTER_OTLP_TRACES_" + option};
    return own.is_set() ? own : Variable{"OTEL_EXPORTER_OTLP_" + option};
  }

  [[nodiscard]] bool is_set() const { return !value_.empty(); }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& text() const { return value_; }

  /// In lower case; or empty.
  [[nodiscard]] std::string one_of(std::initializer_list<std::string_view> choices) const {
    std::string choice = boost::to_lower_copy(value_);
    if (!is_set() || std::ranges::count(choices, choice) > 0) return choice;
    ignore(fmt::format("one of {}", fmt::join(choices, ", ")));
    return {};
  }

  template <class Number>
  [[nodiscard]] std::optional<Number> number(Number least, Number most) const {
    if (!is_set()) return std::nullopt;
    Number parsed{};
    const char* last = value_.data() + value_.size();
    const auto [end, error] = std::from_chars(value_.data(), last, parsed);
    if (error == std::errc{} && end == last && parsed >= least && parsed <= most) return parsed;
    ignore(fmt::format("a number from {} to {}", least, most));
    return std::nullopt;
  }

  void read_timeout(Duration& timeout) const {
    if (const auto given = number(0, max_integer))
      timeout = milliseconds{*given == 0 ? max_integer : *given};
  }

  /// From `KEY=VALUE,KEY=VALUE`, with percent-encoding. After a mistake there are none.
  [[nodiscard]] HttpHeaders pairs(const RE2& key_form) const {
    static const RE2 value_form{R"([\t[:^cntrl:]]*)", RE2::Latin1};
    HttpHeaders pairs;
    for (std::string_view rest = value_; !rest.empty();) {
      std::string_view entry = trimmed(take_field(rest, ","));
      if (entry.empty()) continue;
      const bool is_pair = entry.find('=') != std::string_view::npos;
      std::string key = percent_decoded(trimmed(take_field(entry, "=")));
      std::string value = percent_decoded(trimmed(entry));
      if (!is_pair || !RE2::FullMatch(key, key_form) || !RE2::FullMatch(value, value_form)) {
        ignore("a list such as NAME=VALUE,NAME=VALUE");
        return {};
      }
      pairs.emplace_back(std::move(key), std::move(value));
    }
    return pairs;
  }

 private:
  /// A `%` that starts no escape stands for itself.
  static std::string percent_decoded(std::string_view text) {
    std::string decoded;
    for (; !text.empty(); text.remove_prefix(1)) {
      unsigned char byte = 0;
      const bool is_escape =
          text.size() >= 3 && text.front() == '%' &&
          std::from_chars(text.data() + 1, text.data() + 3, byte, 16).ptr == text.data() + 3;
      decoded += is_escape ? static_cast<char>(byte) : text.front();
      if (is_escape) text.remove_prefix(2);
    }
    return decoded;
  }

  /// The value may be a key, so it is not quoted.
  void ignore(std::string_view expected) const {
    log_warning("{} is ignored; set it to {}", name_, expected);
  }

  std::string name_;
  std::string value_;
};

/// An endpoint turns tracing on, unless the exporters are named; and then `otlp` does.
bool is_turned_on(const Variable& endpoint) {
  const Variable exporters{"OTEL_TRACES_EXPORTER"};
  if (!endpoint.is_set() && !exporters.is_set()) return false;
  if (Variable{"OTEL_SDK_DISABLED"}.one_of({"true", "false"}) == "true") return false;
  bool names_otlp = false;
  const std::string names = boost::to_lower_copy(exporters.text());
  for (std::string_view rest = names; !rest.empty();) {
    const std::string_view name = trimmed(take_field(rest, ","));
    if (name == "otlp") {
      names_otlp = true;
    } else if (name != "none") {
      log_warning("Tenter lacks the exporter \"{}\" in OTEL_TRACES_EXPORTER; use otlp, or none",
                  printable_line(preview(name)));
    }
  }
  return names_otlp || !exporters.is_set();
}

bool has_usable_protocol() {
  const Variable variable = Variable::of_exporter("PROTOCOL");
  const std::string protocol = variable.one_of({"http/protobuf", "http/json", "grpc"});
  if (protocol == "http/json")
    log_warning("{} is http/json, but Tenter sends http/protobuf; set it to that", variable.name());
  if (protocol != "grpc") return true;
  log_warning(
      "no traces are exported, because {} is grpc. Set it to http/protobuf, and give the "
      "collector's HTTP endpoint, whose port is usually 4318.",
      variable.name());
  return false;
}

/// The path goes before a query.
std::string traces_url(std::string base) {
  const std::size_t end = std::min(base.find_first_of("?#"), base.size());
  return base.insert(end, end > 0 && base[end - 1] == '/' ? "v1/traces" : "/v1/traces");
}

void read_exporter(TracerOptions& options, const Variable& endpoint) {
  static const RE2 header_name{"[-!#$%&'*+.^_`|~0-9A-Za-z]+"};
  if (endpoint.is_set()) {
    const bool is_base = endpoint.name() == "OTEL_EXPORTER_OTLP_ENDPOINT";
    options.endpoint = is_base ? traces_url(endpoint.text()) : endpoint.text();
  }
  options.headers = Variable::of_exporter("HEADERS").pairs(header_name);
  options.ca_file = Variable::of_exporter("CERTIFICATE").text();
  options.gzip = Variable::of_exporter("COMPRESSION").one_of({"gzip", "none"}) == "gzip";
  Variable::of_exporter("TIMEOUT").read_timeout(options.request_timeout);
  if (const Variable client = Variable::of_exporter("CLIENT_CERTIFICATE"); client.is_set())
    log_warning("{} is ignored; for mutual TLS, export through a local collector", client.name());
}

void read_resource(TracerOptions& options) {
  static const RE2 any_key{".+", RE2::Latin1};
  for (auto& [key, value] : Variable{"OTEL_RESOURCE_ATTRIBUTES"}.pairs(any_key))
    options.resource[key] = std::move(value);
  if (const Variable service{"OTEL_SERVICE_NAME"}; service.is_set())
    options.resource["service.name"] = service.text();
}

void read_sampler(TracerOptions& options) {
  const std::string sampler = Variable{"OTEL_TRACES_SAMPLER"}.one_of(
      {"always_on", "always_off", "traceidratio", "parentbased_always_on", "parentbased_always_off",
       "parentbased_traceidratio"});
  options.follows_parent = sampler.empty() || sampler.starts_with("parentbased_");
  if (sampler.ends_with("always_off")) options.sample_ratio = 0;
  if (sampler.ends_with("traceidratio"))
    options.sample_ratio = Variable{"OTEL_TRACES_SAMPLER_ARG"}.number(0.0, 1.0).value_or(1);
}

void read_batching(TracerOptions& options) {
  if (const auto delay = Variable{"OTEL_BSP_SCHEDULE_DELAY"}.number(0, max_integer))
    options.batch_delay = milliseconds{*delay};
  Variable{"OTEL_BSP_EXPORT_TIMEOUT"}.read_timeout(options.batch_timeout);
  if (const auto spans = Variable{"OTEL_BSP_MAX_QUEUE_SIZE"}.number(1, max_integer))
    options.max_queued_spans = *spans;
  if (const auto spans = Variable{"OTEL_BSP_MAX_EXPORT_BATCH_SIZE"}.number(1, max_integer))
    options.max_batch_spans = *spans;
}

/// Some instrumentations take a Boolean, and newer ones say where the content goes.
bool asks_for_content() {
  const std::string choice = Variable{"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"}.one_of(
      {"true", "false", "span_only", "span_and_event", "event_only", "no_content"});
  return choice == "true" || choice.starts_with("span_");
}

}  // namespace

std::optional<TracerOptions> TracerOptions::from_environment() {
  const Variable endpoint = Variable::of_exporter("ENDPOINT");
  if (!is_turned_on(endpoint) || !has_usable_protocol()) return std::nullopt;
  TracerOptions options{
      .parent = {environment_variable("TRACEPARENT"), environment_variable("TRACESTATE")},
      .captures_content = asks_for_content()};
  read_exporter(options, endpoint);
  read_resource(options);
  read_sampler(options);
  read_batching(options);
  return options;
}

}  // namespace tenter
