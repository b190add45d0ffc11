#include "terminal/approval_prompt.hpp"

#include <termios.h>
#include <unistd.h>

#include <boost/algorithm/string.hpp>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "terminal/keyboard.hpp"
#include "terminal/patch_view.hpp"

namespace tenter::app {
namespace {

constexpr std::size_t max_shown_characters = 4'000;
constexpr std::size_t max_diff_characters = 20'000;
constexpr std::size_t max_answer_bytes = 8'192;

std::string describe_arguments(const json::object& args) {
  std::string text;
  for (const auto& [name, value] : args) {
    const std::string whole =
        value.is_string() ? std::string{value.get_string()} : json::serialize(value);
    // What will be run is never shortened.
    const std::string start = name == "command" ? whole : preview(whole, max_shown_characters);
    text += fmt::format("    {} {}\n", Screen::err().paint(Colour::dim, printable_line(name) + ':'),
                        boost::algorithm::replace_all_copy(printable(start), "\n", "\n      | "));
    if (start.size() < whole.size())
      text += fmt::format("      ({} more bytes)\n", whole.size() - start.size());
  }
  return text;
}

std::string describe_diff(const std::string& diff) {
  const std::string start = preview(diff, max_diff_characters);
  std::string text = coloured_patch(Screen::err(), start, "    ");
  if (start.size() < diff.size())
    text += fmt::format("    ({} more bytes)\n", diff.size() - start.size());
  return text;
}

std::string describe(const ApprovalRequest& request) {
  const Invocation& call = request.call;
  std::string text = fmt::format("  {} needs approval: {}\n", excerpt(call.tool()),
                                 printable_line(request.reason));
  const bool is_edit = !request.diff.empty() && !call.effects().writes.empty();
  text +=
      describe_arguments(is_edit ? json::object{{"path", call.string_arg("path")}} : call.args());
  if (request.has_run) text += "  It has run, and these changes have not been applied:\n";
  text += describe_diff(request.diff);
  for (const ResolvedPath& file : call.effects().writes) {
    if (file.aliases.empty()) continue;
    text +=
        fmt::format("    through a symlink, this writes {}\n", printable_line(file.real.string()));
  }
  if (!request.host.empty()) {
    return text +
           Screen::err().paint(
               Colour::bold,
               fmt::format("  Allow {} for this session? [y]es, [n]o, or say what to do instead: ",
                           printable_line(request.host)));
  }
  if (!request.rules.empty()) {
    text += fmt::format("  \"Always\" allows {} until Tenter exits.\n",
                        printable_line(boost::algorithm::join(request.rules, " and ")));
  }
  return text +
         Screen::err().paint(Colour::bold,
                             fmt::format("  Allow? [y]es once, {}[n]o, or say what to do instead: ",
                                         request.rules.empty() ? "" : "[a]lways, "));
}

Approval interpret(const std::string& answer) {
  const std::string word = boost::algorithm::to_lower_copy(answer);
  if (word == "y" || word == "yes" || word == "once") return Approval::allow("user");
  if (word == "a" || word == "always") return Approval::allow_always("user");
  if (word.empty() || word == "n" || word == "no") return Approval::deny({}, "user");
  return Approval::deny("The user said: " + answer, "user");
}

struct Dialogue {
  bool busy = false;
  bool discards_typed_ahead = false;
};

Task<Approval> ask(std::shared_ptr<Dialogue> dialogue, const ApprovalRequest& request) {
  while (dialogue->busy) co_await sleep_for(std::chrono::milliseconds{50});
  asio::posix::stream_descriptor terminal{co_await asio::this_coro::executor, open_terminal()};
  // A second "y" meant for the last question, or the next prompt, must not answer this one.
  if (std::exchange(dialogue->discards_typed_ahead, true))
    ::tcflush(terminal.native_handle(), TCIFLUSH);
  Screen::err().write(describe(request));

  std::string line;
  dialogue->busy = true;
  const auto [error, size] =
      co_await asio::async_read_until(terminal, asio::dynamic_buffer(line, max_answer_bytes), '\n',
                                      asio::as_tuple(asio::use_awaitable));
  dialogue->busy = false;
  if (error) Screen::err().write("\n");
  if (error == asio::error::operation_aborted) throw boost::system::system_error{error};
  line.resize(error ? 0 : size);
  for (const char* bracket : {"\x1b[200~", "\x1b[201~"})
    boost::algorithm::replace_all(line, bracket, "");
  co_return interpret(boost::algorithm::trim_copy(line));
}

}  // namespace

Approver terminal_approver(bool is_in_session) {
  if (::isatty(STDIN_FILENO) != 1 || !Screen::err().is_terminal()) return {};
  return [dialogue = std::make_shared<Dialogue>(Dialogue{.discards_typed_ahead = is_in_session})](
             const ApprovalRequest& request) { return ask(dialogue, request); };
}

}  // namespace tenter::app
