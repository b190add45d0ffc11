#include <tenter/io/environment.hpp>
#include <tenter/shell/arguments.hpp>
#include <tenter/shell/paths.hpp>

#include "programs/behaviour.hpp"

// Programs that read some of the files that they name, and write others.

namespace tenter::shell {
namespace {

/// Turns `host:path` into a use on that host.
void add_anywhere(Behaviour& behaviour, Access access, const std::string& path, bool recursive) {
  const auto colon = path.find(':');
  if (colon == std::string::npos || colon > path.find('/'))
    return behaviour.add(access, path, recursive);
  behaviour.add(access, absolute_path(home_folder(), path.substr(colon + 1)), recursive);
  behaviour.files.back().remote = true;
}

std::string_view valued_options_of(std::string_view program) {
  if (program == "rsync")
    return "-e|-f|--rsh|--exclude|--include|--filter|--*-from|--*-dest|--chmod";
  if (program == "scp") return "-i|-P|-o|-F|-J|-c|-l";
  return "-t|-S|-m|-o|-g|--target-directory|--suffix|--mode|--owner|--group";
}

void add_copies(const Command& command, const IsFolder& is_folder, Behaviour& behaviour) {
  const std::string& program = command.program;
  const Arguments args{command.args, valued_options_of(program)};
  const bool is_rsync = program == "rsync";
  if (is_rsync && args.has_exactly("-n|--dry-run")) return;
  Words sources = args.operands();
  std::optional<Word> target = args.value("-t|--target-directory");
  bool into_folder = target.has_value();
  if (!target) {
    if (sources.size() < 2) return;
    target = sources.back();
    sources.pop_back();
    into_folder = !args.has("-T") && (sources.size() > 1 || target->text.ends_with('/') ||
                                      is_rsync || is_folder(target->text));
  }
  const bool recursive = program == "mv" || args.has("-r|-R|-a|--recursive|--archive");
  const bool keeps =
      program == "ln" ? !args.has("-f|--force") : args.has_exactly("-n|--no-clobber");
  for (const Word& source : sources) {
    if (program != "ln")
      add_anywhere(behaviour, program == "mv" ? Access::move : Access::read, source.text,
                   recursive);
    std::string copy = target->text;
    if (into_folder && !(is_rsync && source.text.ends_with('/')))
      (copy += '/') += base_name(source.text);
    add_anywhere(behaviour, keeps ? Access::create : Access::write, copy, recursive);
    if (is_rsync && args.has_exactly("--del|--delete*"))
      add_anywhere(behaviour, Access::remove, copy, true);
  }
}

/// Turns `cfz out.tgz` into `-cz -f out.tgz`. In tar's old style, the values follow all letters.
Words with_tar_dashes(const Words& args) {
  if (args.empty() || args[0].text.starts_with('-')) return args;
  Words words{{"-", args[0].source}};
  auto next = args.begin() + 1;
  for (const char letter : args[0].text) {
    if (holds("fCXT", letter) && next != args.end()) {
      words.push_back({std::string{'-', letter}});
      words.push_back(*next++);
    } else {
      words[0].text += letter;
    }
  }
  if (words[0].text == "-") words.erase(words.begin());
  words.insert(words.end(), next, args.end());
  return words;
}

void add_archive(const Command& command, Behaviour& behaviour) {
  const bool is_tar = command.program == "tar";
  const Words words = is_tar ? with_tar_dashes(command.args) : command.args;
  const Arguments args{words, is_tar ? "-f|-C|-X|-T|--file|--directory|--exclude" : "-x|-P"};
  const std::string folder = args.value("-C|--directory").value_or(Word{"."}).text;
  if (is_tar && !args.has("-c|-r|-u|--create")) {
    if (args.has("-x|--extract")) behaviour.add(Access::create, folder, true);
    return;
  }
  std::span<const Word> members = args.operands();
  std::optional<Word> archive = args.value("-f|--file");
  if (!is_tar && !members.empty()) {
    archive = members[0];
    members = members.subspan(1);
  }
  if (archive && archive->text != "-") behaviour.add(Access::write, archive->text);
  for (const Word& member : members) {
    const std::string path =
        member.text.starts_with('/') ? member.text : folder + '/' + member.text;
    behaviour.add(args.has_exactly("--remove-files") ? Access::remove : Access::read, path, true);
  }
}

void add_download(const Command& command, Behaviour& behaviour) {
  const bool is_curl = command.program == "curl";
  const Arguments args{
      command.args, is_curl
                        ? "-o|-d|-F|-T|-H|-X|-u|-A|-w|--output|--data*|--form|--json|--upload-file"
                        : "-O|--output-document|--post-file"};
  for (const Word& file : args.values(is_curl ? "-o|--output" : "-O|--output-document")) {
    if (file.text != "-") behaviour.add(Access::write, file.text);
  }
  if (is_curl ? args.has("-O|--remote-name") : !args.has("-O|--output-document")) {
    for (const Word& url : args.operands()) {
      if (holds(url.text, "://"))
        behaviour.add(is_curl ? Access::write : Access::create, std::string{base_name(url.text)});
    }
  }
  for (const Word& file : args.values("-T|--upload-file|--post-file"))
    behaviour.add(Access::read, file.text);
  for (const Word& data :
       args.values("-d|-F|--data|--data-binary|--data-urlencode|--form|--json")) {
    const auto at = data.text.find('@');
    if (at == 0 || (at != std::string::npos && at == data.text.find('=') + 1))
      behaviour.add(Access::read, data.text.substr(at + 1));
  }
}

}  // namespace

void add_transfers(const Command& command, const IsFolder& is_folder, Behaviour& behaviour) {
  const std::string& program = command.program;
  if (one_of(program, "cp|mv|ln|install|rsync|scp")) {
    add_copies(command, is_folder, behaviour);
  } else if (one_of(program, "tar|zip")) {
    add_archive(command, behaviour);
  } else if (one_of(program, "curl|wget")) {
    add_download(command, behaviour);
  } else if (const Arguments args{command.args, "-f|-t|-N|-C|-b"}; program == "ssh-keygen") {
    if (const auto key = args.value("-f"); key && args.has("-t|-N"))
      behaviour.add(Access::write, key->text);
  } else if (program == "unzip") {
    for (const Word& folder : Arguments{command.args, "-d"}.values("-d"))
      behaviour.add(Access::create, folder.text, true);
  } else if (program == "patch") {
    const Arguments patch{command.args, "-p|-i|-d|-o|-r|-F"};
    if (!patch.has("--dry-run|-o")) behaviour.add(Access::write, std::string{patch.operand(0)});
  } else if (program == "dd") {
    for (const Word& word : command.args) {
      if (!one_of(word.text, "if=*|of=*")) continue;
      behaviour.add(word.text.starts_with("if") ? Access::read : Access::write,
                    word.text.substr(3));
    }
  }
}

}  // namespace tenter::shell
