#include "programs/behaviour.hpp"

#include "programs/find.hpp"
#include "programs/git.hpp"
#include "words/limits.hpp"

namespace tenter::shell {

void Behaviour::spend(std::size_t bytes) {
  spent_ += bytes;
  if (spent_ > max_cost) throw PastLimit{"it expands to too much"};
}

void Behaviour::add(Access access, std::string path, bool recursive) {
  spend(sizeof(FileUse) + path.size());
  files.push_back({.access = access, .path = std::move(path), .recursive = recursive});
}

void Behaviour::launch_for_each(const Words& items, const Words& words,
                                std::string_view placeholder) {
  for (const Word& item : items) {
    Words command = words;
    for (Word& word : command) {
      spend(sizeof(Launch) + word.text.size());
      for (auto at = word.text.find(placeholder); at != std::string::npos;
           at = word.text.find(placeholder, at + item.text.size())) {
        spend(word.text.size() + item.text.size());
        word.text.replace(at, placeholder.size(), item.text);
        word.source = item.source;
      }
    }
    launches.push_back({.command = std::move(command), .implied = false, .input = Word{}});
  }
}

Behaviour behaviour_of(Command& command, const IsFolder& is_folder) {
  Behaviour behaviour;
  if (command.args.size() == 1 && one_of(command.args[0].text, "--help|--version"))
    return behaviour;
  if (command.program == "git") {
    follow_git(command, is_folder, behaviour);
  } else if (one_of(command.program, "find|fd|fdfind")) {
    follow_find(command, behaviour);
  } else {
    follow_wrapper(command, behaviour);
    follow_rtk(command, behaviour);
    follow_xargs(command, behaviour);
    follow_interpreter(command, behaviour);
    follow_console(command, behaviour);
    add_file_uses(command, behaviour);
    add_transfers(command, is_folder, behaviour);
  }
  return behaviour;
}

}  // namespace tenter::shell
