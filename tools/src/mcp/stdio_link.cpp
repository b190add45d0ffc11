#include <fmt/format.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/environment.hpp>
#include <tenter/io/json_line.hpp>
#include <tenter/io/output_capture.hpp>

#include "core/redaction_marker.hpp"
#include "log/log.hpp"
#include "mcp/link.hpp"
#include "process/input_feed.hpp"
#include "sandbox/confinement.hpp"
#include "text/exception_text.hpp"
#include "text/line_splitter.hpp"
#include "text/slices.hpp"

namespace tenter::mcp {
namespace {

constexpr std::size_t max_unsent_bytes = std::size_t{64} << 20U;
/// Between two messages. A program that only prints would otherwise keep the loop busy.
constexpr std::size_t max_junk_lines = 10'000;

ProcessOptions process_of(const McpServerSpec& spec, const McpOptions& options) {
  // A company's proxy, and the authority that it signs with.
  static const std::vector<std::string> proxy_variables{
      "HTTP_PROXY",         "HTTPS_PROXY",         "ALL_PROXY",          "NO_PROXY",
      "http_proxy",         "https_proxy",         "all_proxy",          "no_proxy",
      "NODE_USE_ENV_PROXY", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"};
  ProcessOptions process{.command = spec.args,
                         .directory = options.directory,
                         .environment = allow_listed_environment(proxy_variables),
                         .timeout = Duration::max()};
  process.command.insert(process.command.begin(), spec.command);
  std::erase_if(process.environment, [&](std::string_view entry) {
    return spec.env.contains(std::string{take_field(entry, "=")});
  });
  for (const auto& [name, value] : spec.env)
    process.environment.push_back(fmt::format("{}={}", name, value));
  return process;
}

/// From the first brace that a key follows, since a banner with no line break of its own may come
/// first. Empty if there is none.
std::string_view message_in(std::string_view line) {
  for (auto at = line.find('{'); at != std::string_view::npos; at = line.find('{', at + 1)) {
    const auto next = line.find_first_not_of(" \t", at + 1);
    if (next != std::string_view::npos && line[next] == '"') return line.substr(at);
  }
  return {};
}

class StdioLink final : public Link {
 public:
  StdioLink(asio::any_io_executor executor, std::string name, std::vector<std::string> secrets)
      : Link{std::move(executor)}, name_{std::move(name)}, secrets_{std::move(secrets)} {}

  void start(ProcessOptions process, Sandbox sandbox) {
    process.feed = &input_;
    process.on_stdout = [this](std::string_view bytes) { return take_output(bytes); };
    process.on_stderr = capture_into(errors_);
    jobs_.spawn(executor_, run(shared_from_this(), std::move(process), std::move(sandbox)));
  }

 private:
  Task<> run(std::shared_ptr<Link> self, ProcessOptions process, Sandbox sandbox) {
    const std::string program = process.command.front();
    std::string ending;
    try {
      const ProcessResult result = co_await run_confined(sandbox, self, std::move(process));
      const std::string errors = with_markers_for(secrets_, errors_.text());
      ending = complaint_.empty()
                   ? fmt::format(
                         "it ended ({}){}{}", describe(result),
                         trimmed(errors).empty() ? "" : ", saying: ", tail_of(trimmed(errors), 700))
                   : complaint_;
    } catch (...) {
      ending = current_exception_text();
      if (program.starts_with('~') || program.find(' ') != std::string::npos)
        ending += "; no shell reads the command, so write ${HOME} for ~, and put arguments in args";
    }
    is_broken = true;
    peer_.close(ending);
  }

  bool take_output(std::string_view bytes) {
    if (!lines_.feed(bytes, [this](std::string_view line) { take_line(line); }))
      complaint_ = "it printed a line of over 16 MiB, and was ended";
    if (junk_lines_ > max_junk_lines)
      complaint_ = "it kept printing what is not MCP, and was ended";
    if (input_.unsent.size() > max_unsent_bytes)
      complaint_ = "it does not read its input, and was ended";
    return complaint_.empty();
  }

  void take_line(std::string_view line) {
    const std::string_view message = message_in(line);
    if (!message.empty() && peer_.receive(message)) {
      junk_lines_ = 0;
      return;
    }
    ++junk_lines_;
    if (trimmed(line).empty() || std::exchange(has_warned_, true)) return;
    log_warning("the MCP server {} prints what is not MCP on stdout, which is ignored: {}",
                printable_line(name_),
                printable_line(preview(with_markers_for(secrets_, std::string{line}), 200)));
  }

  void send(std::string message) override { input_.write(as_one_line(std::move(message)) + '\n'); }

  Task<bool> exchange(RpcPeer::Request& request, Question& question) override {
    if (input_.unsent.size() > max_unsent_bytes)
      throw Failure{Failure::Kind::refused, "it has left 64 MiB of requests unread"};
    peer_.send(request);
    return request.wait(question.timeout);
  }

  [[nodiscard]] bool cancels_by_itself() const override { return false; }

  Task<> await_notifications(Duration duration) override {
    Condition never_notified;
    co_await never_notified.wait(deadline_after(duration));
  }

  Task<> shut_down(Deadline /*deadline*/) override {
    input_.close();
    co_return;
  }

  std::string name_;
  std::vector<std::string> secrets_;
  InputFeed input_;
  LineSplitter lines_{max_message_bytes};
  OutputCapture errors_{1'600};
  std::size_t junk_lines_ = 0;
  std::string complaint_;
  bool has_warned_ = false;
};

}  // namespace

Task<std::shared_ptr<Link>> open_stdio_link(const McpServerSpec& spec, const McpOptions& options) {
  if (options.objection) {
    if (const std::string objection = co_await blocking(options.objection); !objection.empty())
      throw Failure{Failure::Kind::unreachable, objection};
  }
  auto link =
      std::make_shared<StdioLink>(co_await asio::this_coro::executor, spec.name, options.secrets);
  link->start(process_of(spec, options), options.sandbox);
  co_return link;
}

}  // namespace tenter::mcp
