#include "commands/mcp_redirect.hpp"

#include <fcntl.h>

#include <boost/url/parse_query.hpp>
#include <fmt/format.h>

#include <tenter/io/environment.hpp>
#include <tenter/io/strings.hpp>

#include "async/watchdog.hpp"
#include "http/url.hpp"
#include "process/spawn.hpp"
#include "program/exit_code.hpp"
#include "terminal/line_reader.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

constexpr Duration login_time = std::chrono::minutes{10};
constexpr std::size_t max_connections = 32;

Listener listener_on(CommandLoop& loop, std::uint16_t port) {
  auto& context = asio::query(loop.executor(), asio::execution::context);
  try {
    return {static_cast<asio::io_context&>(context),
            {.address = fmt::format("127.0.0.1:{}", port),
             .limits = {.max_connections = max_connections}}};
  } catch (const UsageError&) {
    throw std::runtime_error{fmt::format(
        "the port {} is not free; end what listens on it, or change oauth.callbackPort", port)};
  }
}

oauth::Redirect query_of(std::string_view address) {
  take_field(address, "?");
  oauth::Redirect redirect;
  // A copy, since Boost 1.81 misreads the last value of a view that more text follows.
  const std::string text{take_field(address, "#\"' ")};
  const auto query = boost::urls::parse_query(text);
  if (!query) return redirect;
  const boost::urls::encoding_opts as_form{/*space_as_plus=*/true};
  for (const auto& parameter : *query)
    redirect.emplace(parameter.key.decode(as_form), parameter.value.decode(as_form));
  return redirect;
}

}  // namespace

void open_browser(const std::string& url) {
  if (environment_variable("BROWSER").empty() && environment_variable("DISPLAY").empty() &&
      environment_variable("WAYLAND_DISPLAY").empty())
    return;
  // It is not waited for, and outlasts this command.
  const Descriptor null{::open("/dev/null", O_RDWR | O_CLOEXEC)};
  spawn({.command = {"/bin/sh", "-c", R"(exec ${BROWSER:-xdg-open} "$0")", url},
         .environment = inherited_environment({})},
        {null.get(), null.get(), null.get()});
}

RedirectReceiver::RedirectReceiver(CommandLoop& loop, std::uint16_t port)
    : loop_{loop}, listener_{listener_on(loop, port)} {}

/// As Claude Code's, so that a client which was registered for that can be used.
std::string RedirectReceiver::uri() const {
  return fmt::format("http://localhost:{}/callback", Url::parse(listener_.url(), "its URL").port);
}

oauth::Redirect RedirectReceiver::wait(const oauth::Authorization& authorization) {
  authorization_ = &authorization;
  listener_.add_loop(loop_.executor(), std::bind_front(&RedirectReceiver::respond, this));
  listener_.start();
  std::exception_ptr failure;
  try {
    const Watchdog watchdog{loop_.executor(), deadline_after(login_time),
                            [this] { loop_.cancel(); }};
    read_pasted_lines();
    if (!redirect_ && !watchdog.expired()) loop_.run(sleep_for(login_time));
  } catch (const boost::system::system_error& ending) {
    if (ending.code() != asio::error::operation_aborted) failure = std::current_exception();
  } catch (...) {
    failure = std::current_exception();
  }
  authorization_ = nullptr;
  loop_.run(listener_.stop());
  if (failure) std::rethrow_exception(failure);
  if (!redirect_) throw std::runtime_error{"no answer came in ten minutes; try again"};
  return std::move(*redirect_);
}

bool RedirectReceiver::accept(std::string_view address) {
  oauth::Redirect redirect = query_of(address);
  if (redirect_ || !authorization_ || !authorization_->is_answered_by(redirect)) return false;
  redirect_ = std::move(redirect);
  return true;
}

Task<Response> RedirectReceiver::respond(const Request& request) {
  constexpr std::string_view plain = "text/plain; charset=utf-8";
  if (!accept(request.target))
    co_return Response{400, plain, "This is not the login that Tenter is waiting for.\n"};
  loop_.cancel();
  co_return Response{200, plain, "Tenter has the answer. Close this page, and see the terminal.\n"};
}

/// Until one is the redirect, or the input ends.
void RedirectReceiver::read_pasted_lines() {
  const auto reader = plain_reader(loop_);
  while (!redirect_) {
    const auto line = reader->read();
    if (!line) return;
    if (!trimmed(*line).empty() && !accept(trimmed(*line))) {
      Screen::err().write(fmt::format(
          "That is not the answer to this login. Paste the whole address, which starts with {}.\n",
          uri()));
    }
  }
}

}  // namespace tenter::app
