#include "rules/surviving_commands.hpp"

#include <map>
#include <span>

#include <tenter/io/strings.hpp>

#include "core/invocation_data.hpp"

namespace tenter {
namespace {

using Data = detail::InvocationData;

/// Quoting, and a program's folder, may differ after a rewrite.
constexpr std::string_view separators = " \t\r\n'\"\\;&|()<>`/";

/// Where each token stands in some commands.
class Tokens {
 public:
  explicit Tokens(std::span<const std::string> commands) {
    std::size_t place = 0;
    for (std::string_view rest : commands) {
      while (!rest.empty()) {
        const std::string_view token = take_field(rest, separators);
        if (!token.empty()) places_[token].push_back(++place);
      }
    }
  }

  /// Its first place after `place`, or 0.
  [[nodiscard]] std::size_t next(std::string_view token, std::size_t place) const {
    const auto found = places_.find(token);
    if (found == places_.end()) return 0;
    const auto later = std::ranges::upper_bound(found->second, place);
    return later == found->second.end() ? 0 : *later;
  }

 private:
  std::map<std::string_view, std::vector<std::size_t>> places_;
};

bool survives(const shell::Command& command, const Tokens& before, const Tokens& after) {
  // The program by its bare name, and for git from the subcommand on.
  const std::string text = command.program + ' ' + shell::joined(command.args).text;
  std::size_t place = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view token = take_field(rest, separators);
    if (before.next(token, 0) == 0) continue;  // An expansion made it.
    place = after.next(token, place);
    if (place == 0) return false;
  }
  return true;
}

std::string_view file_name_of(const shell::FileUse& use) {
  return std::string_view{use.path}.substr(use.path.rfind('/') + 1);
}

}  // namespace

std::optional<Invocation> surviving_commands(const Invocation& requested,
                                             const Invocation& rewritten) {
  const std::vector<std::string>& code = requested.effects().commands;
  if (code.empty() || code == rewritten.effects().commands) return std::nullopt;
  const Tokens before{code};
  const Tokens after{rewritten.effects().commands};
  const shell::Analysis& all = requested.parsed_command();

  shell::Analysis left{.problem = all.problem, .complete = false};
  std::vector<bool> is_left;
  for (const shell::Command& command : all.commands) {
    is_left.push_back(survives(command, before, after));
    if (is_left.back()) left.commands.push_back(command);
  }
  const bool is_whole = left.commands.size() == all.commands.size();
  if (left.commands.empty() && !is_whole) return std::nullopt;
  std::ranges::copy_if(all.files, std::back_inserter(left.files), [&](const shell::FileUse& use) {
    const bool is_named = !use.by_redirect || after.next(file_name_of(use), 0) != 0;
    return is_named && (use.command == shell::no_command ? is_whole : is_left.at(use.command));
  });

  return Invocation{std::make_shared<const Data>(
      Data{.name = requested.tool(),
           .origin = Data::of(requested).origin,
           // Some rules are about the text as a whole.
           .effects = Effects{.commands = is_whole ? code : std::vector<std::string>{""},
                              .directory = requested.effects().directory},
           .analysis = std::make_shared<const shell::Analysis>(std::move(left))})};
}

}  // namespace tenter
