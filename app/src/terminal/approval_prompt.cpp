#include "terminal/approval_prompt.hpp"

#include <algorithm>
#include <cctype>
#include <span>

#include <boost/algorithm/string.hpp>
#include <fmt/format.h>

#include <tenter/io/semaphore.hpp>
#include <tenter/io/text.hpp>

#include "terminal/key_watcher.hpp"
#include "terminal/keyboard.hpp"
#include "terminal/patch_view.hpp"

namespace tenter::app {
namespace {

constexpr std::size_t max_shown_characters = 4'000;
constexpr std::size_t max_diff_characters = 20'000;

/// So that no line of outside text can pass for one of Tenter's.
std::string indented(std::string_view text) {
  return boost::algorithm::replace_all_copy(printable(text), "\n", "\n      | ");
}

std::string describe_arguments(const json::object& args) {
  std::string text;
  for (const auto& [name, value] : args) {
    const std::string whole =
        value.is_string() ? std::string{value.get_string()} : json::serialize(value);
    // What will be run is never shortened.
    const std::string start = name == "command" ? whole : preview(whole, max_shown_characters);
    text += fmt::format("    {} {}\n", Screen::err().paint(Colour::dim, printable_line(name) + ':'),
                        indented(start));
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
  std::string text = fmt::format("  {}{} needs approval: {}\n", agent_mark(request.agent),
                                 excerpt(call.tool()), printable_line(request.reason));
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
    text += fmt::format("  \"Always\" allows {} for the rest of this session.\n",
                        printable_line(boost::algorithm::join(request.rules, " and ")));
  }
  return text +
         Screen::err().paint(Colour::bold,
                             fmt::format("  Allow? [y]es once, {}[n]o, or say what to do instead: ",
                                         request.rules.empty() ? "" : "[a]lways, "));
}

/// Numbers, or letters where a number could be taken for an option itself.
std::vector<std::string> labels_for(std::span<const std::string> options) {
  const bool uses_letters = std::ranges::any_of(options, [](const std::string& option) {
    return !option.empty() && std::isdigit(static_cast<unsigned char>(option.front())) != 0;
  });
  std::vector<std::string> labels;
  labels.reserve(options.size());
  for (std::size_t i = 0; i < options.size(); ++i)
    labels.push_back(uses_letters ? std::string{static_cast<char>('a' + i)}
                                  : std::to_string(i + 1));
  return labels;
}

std::string describe_question(const ApprovalRequest& request) {
  const Screen& err = Screen::err();
  std::string text = fmt::format("  {}{}\n", agent_mark(request.agent),
                                 err.paint(Colour::bold, indented(request.reason)));
  const std::vector<std::string> labels = labels_for(request.options);
  for (std::size_t i = 0; i < labels.size(); ++i)
    text += fmt::format("    {}. {}\n", labels[i], printable_line(request.options[i]));
  std::string how;
  if (!labels.empty())
    how = fmt::format(" with a {} or in words", labels.front() == "1" ? "number" : "letter");
  return text +
         err.paint(Colour::bold, fmt::format("  Answer{}, or press Enter to decline: ", how));
}

/// Echoes the option that a label has chosen.
Approval answer_to_question(const ApprovalRequest& request, const std::string& answer) {
  if (answer.empty()) return Approval::deny({}, "user");
  const std::vector<std::string> labels = labels_for(request.options);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (!boost::algorithm::iequals(answer, labels[i])) continue;
    Screen::err().write_now(fmt::format("  You chose: {}\n", printable_line(request.options[i])));
    return Approval::allow("user", request.options[i]);
  }
  return Approval::allow("user", answer);
}

Approval interpret(const ApprovalRequest& request, const std::string& answer) {
  if (request.is_question) return answer_to_question(request, answer);
  const std::string word = boost::algorithm::to_lower_copy(answer);
  if (word == "y" || word == "yes" || word == "once") return Approval::allow("user");
  if (word == "a" || word == "always") return Approval::allow_always("user");
  const bool is_bare = word.empty() || word == "n" || word == "no";
  std::string reason = is_bare ? "" : "The user said: " + answer;
  // A command goes on without its connection, and so does its reply.
  return request.host.empty() ? Approval::deny_rest(std::move(reason), "user")
                              : Approval::deny(std::move(reason), "user");
}

/// Whether the request would not have been made after these grants. An `ask` rule, which its reason
/// names, may have caught only a part of the call, and another may catch it too.
bool is_covered(const ApprovalRequest& request, std::span<const std::string> granted) {
  return !request.rules.empty() && std::ranges::all_of(request.rules, [&](const std::string& rule) {
    return std::ranges::count(granted, rule) > 0 &&
           !boost::algorithm::contains(request.reason, rule);
  });
}

struct Dialogue {
  bool discards_typed_ahead = false;
  Semaphore turn{1};
  /// The session and the step whose calls were last denied. Some may have been waiting their turn.
  std::pair<std::string, int> denied_reply;
  /// What "always" has allowed, in order.
  std::vector<std::string> granted;
};

Task<Approval> ask(std::shared_ptr<Dialogue> dialogue, const ApprovalRequest& request) {
  const std::size_t known_grants = dialogue->granted.size();
  const Semaphore::Permit turn = co_await dialogue->turn.acquire();
  const std::pair reply{request.call.session_id(), request.call.step()};
  if (reply == dialogue->denied_reply)
    co_return Approval::deny("The user declined an earlier call of this reply.", "user");
  if (is_covered(request, std::span{dialogue->granted}.subspan(known_grants)))
    co_return Approval::allow("user");

  const auto keys = KeyWatcher::shared(co_await asio::this_coro::executor);
  // A second "y" meant for the last question, or the next prompt, must not answer this one.
  if (std::exchange(dialogue->discards_typed_ahead, true)) keys->discard_typed_ahead();
  const Screen::Hold hold;
  Screen::err().write_now(request.is_question ? describe_question(request) : describe(request));
  const std::string line = co_await keys->read_line();
  Approval approval = interpret(request, boost::algorithm::trim_copy(line));
  if (approval.denies_rest()) dialogue->denied_reply = reply;
  if (approval.always()) std::ranges::copy(request.rules, std::back_inserter(dialogue->granted));
  co_return approval;
}

}  // namespace

Approver terminal_approver(bool is_in_session) {
  if (!has_person()) return {};
  const auto dialogue = std::make_shared<Dialogue>();
  dialogue->discards_typed_ahead = is_in_session;
  return [dialogue](const ApprovalRequest& request) { return ask(dialogue, request); };
}

}  // namespace tenter::app
