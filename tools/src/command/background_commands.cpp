#include "command/background_commands.hpp"

#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>

#include "core/calls.hpp"
#include "text/exception_text.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

constexpr std::ptrdiff_t max_running = 8;
constexpr std::size_t max_remembered = 64;
/// Among the session's values, so that no id comes twice after a resume.
constexpr std::string_view count_key = "tenter.background_commands";

Task<> carry_out(BackgroundCommands::Entry command, Sandbox sandbox, ProcessOptions process) {
  process.feed = &command->input;
  process.on_stdout = capture_into(command->output, max_total_output);
  CommandRun run = command->run;
  run.on_start = [&command] {
    command->has_started = true;
    command->changed.notify_all();
  };
  try {
    command->result =
        co_await run_command_confined(sandbox, command->call, std::move(process), run);
  } catch (...) {
    command->failure = current_exception_text();
  }
  command->run.context->permit.reset();
  command->changed.notify_all();
}

}  // namespace

Task<BackgroundCommands::Entry> BackgroundCommands::start(Sandbox sandbox, Invocation call,
                                                          ProcessOptions process, CommandRun run) {
  const auto has_ended = [](const Entry& command) { return command->has_ended(); };
  if (std::ranges::count_if(commands_, std::not_fn(has_ended)) == max_running)
    throw std::runtime_error{"The session has 8 background commands. Stop one with use_process."};
  if (commands_.size() == max_remembered)
    commands_.erase(std::ranges::find_if(commands_, has_ended));

  SessionLink& session = *session_of(call);
  const std::int64_t number = integer_in(session.values(), count_key).value_or(0) + 1;
  session.set_value(count_key, number);
  const Entry command = std::make_shared<BackgroundCommand>(fmt::format("p{}", number), call,
                                                            std::move(run), process.timeout);
  commands_.push_back(command);
  command->job = jobs_.spawn(co_await asio::this_coro::executor,
                             carry_out(command, std::move(sandbox), std::move(process)));
  while (!command->has_started && !command->has_ended()) co_await command->changed.wait();
  co_return command;
}

BackgroundCommands::Entry BackgroundCommands::find(const BackgroundCommands* commands,
                                                   std::string_view id) {
  for (const Entry& command :
       commands ? std::span{commands->commands_} : std::span<const Entry>{}) {
    if (command->id == id) return command;
  }
  throw std::runtime_error{fmt::format(
      "There is no background command {}. One ends with its run, and when Tenter restarts. Start "
      "it with run_command and background.",
      preview(id))};
}

Task<> BackgroundCommands::stop_all() {
  return jobs_.finish(Clock::now());
}

Task<> BackgroundCommands::stop_those_of(std::string session_id) {
  std::vector own = commands_;
  std::erase_if(own,
                [&](const Entry& command) { return command->call.session_id() != session_id; });
  for (const Entry& command : own) command->job.cancel();
  for (const Entry& command : own) {
    while (!command->has_ended()) co_await command->changed.wait();
  }
}

}  // namespace tenter
