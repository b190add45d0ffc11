#include "settings/named_scripts.hpp"

#include <glob.h>
#include <unistd.h>

#include <cstdlib>
#include <span>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

#include "input/usage_error.hpp"
#include "settings/loaded_scripts.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr int max_nested_shells = 4;

/// The files that `pattern` matches, or else itself.
std::vector<fs::path> expanded(const fs::path& pattern) {
  glob_t matches{};
  std::vector<fs::path> paths{pattern};
  if (::glob(pattern.c_str(), 0, nullptr, &matches) == 0)
    paths.assign(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  ::globfree(&matches);
  return paths;
}

/// Errs towards finding a script: any expansion may stand for the folder that it runs in.
class ScriptFinder {
 public:
  explicit ScriptFinder(fs::path root) : root_{std::move(root)}, folders_{root_} {}

  void add_shell_command(std::string command, int depth = 0) {
    static const RE2 home{R"(\$HOME\b|\$\{HOME\}|(^|\s)~)"};
    static const RE2 expansion{R"re((\$\{[^}]*\}|\$\w+|\$\([^()]*\)|`[^`]*`)("?/))re"};
    static const RE2 token{
        R"re(\s*(?:(\d*>+&?\s*)|([;&|()`\n])|<|((?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s;&|()`<>])+)))re"};
    static const RE2 quoting{R"re(\\(.)|["'])re"};
    if (depth > max_nested_shells && !command.empty()) {
      throw UsageError{fmt::format(
          "a command in the settings nests over {} shells, too deep to find its scripts; move this "
          "part into a script: {}",
          max_nested_shells, command)};
    }
    if (const char* folder = std::getenv("HOME");
        folder && std::string_view{folder}.find('\\') == std::string_view::npos)
      RE2::GlobalReplace(&command, home, std::string{"\\1"} + folder);
    boost::algorithm::replace_all(command, "\\\n", "");
    boost::algorithm::replace_all(command, "\n", ";");
    RE2::GlobalReplace(&command, expansion, ".\\2");

    Words words;
    bool is_output = false;
    re2::StringPiece rest{command};
    for (std::string redirect, separator, word;
         RE2::Consume(&rest, token, &redirect, &separator, &word);) {
      if (!separator.empty()) add_words(std::exchange(words, {}), depth);
      add_quoted_substitutions(word, depth + 1);
      RE2::GlobalReplace(&word, quoting, "\\1");
      if (!std::exchange(is_output, !redirect.empty()) && !word.empty()) words.push_back(word);
    }
    add_words(words, depth);
  }

  void add_words(std::span<const std::string> words, int depth = 0) {
    static const RE2 prefix{R"(\w+=.*|if|then|elif|else|do|while|until|exec|[!{])"};
    static const RE2 interpreter{
        R"((.*/)?((ba|da|z|k|fi)?sh|source|\.|(python|pypy)[\d.]*|uvx?|pipx|node(js)?|deno|)"
        R"(bun|tsx|ts-node|ruby|perl|php|lua|pwsh|go|java))"};
    static const RE2 takes_file{R"((.*/)?([gm]?awk|jq|sed|make|grep|rg))"};
    static const RE2 preloads{"-r|--require|--import|--env-file|--config|--with-requirements"};
    bool awaits_program = true;
    bool awaits_script = false;
    for (std::size_t i = 0; i < words.size(); ++i) {
      const std::string& word = words[i];
      const std::string_view previous = i > 0 ? words[i - 1] : std::string_view{};
      if (words.front() == "for") {
        pin_matches(word);
      } else if (previous == "cd") {
        folders_.push_back(folders_.back() / word);
      } else if (previous == "-m" && awaits_script) {
        pin_module(word);
        awaits_script = false;
      } else if (awaits_script && ends_in_flag(previous, 'c')) {
        add_shell_command(word, depth + 1);
      } else if (ends_in_flag(previous, 'f') && RE2::FullMatch(words.front(), takes_file)) {
        pin(word, false);
      } else if (awaits_program && RE2::FullMatch(word, prefix)) {
        add_assigned(word.substr(word.find('=') + 1));
      } else if (std::exchange(awaits_program, false)) {
        pin_program(word);
        awaits_script = word.starts_with('$') || word.starts_with('`');
      } else if (awaits_script ? pin(word, looks_like_script(word))
                               : is_executable(word) && pin(word, false)) {
        // What follows `--require setup.js` is still the script.
        awaits_script &= RE2::FullMatch(std::string{previous}, preloads);
      }
      awaits_script |= RE2::FullMatch(word, interpreter);
    }
  }

  void start_command() {
    folders_.resize(1);
    assigned_folders_.clear();
  }

  Fingerprint found;

 private:
  static bool ends_in_flag(std::string_view word, char flag) {
    return word.starts_with('-') && word.ends_with(flag);
  }

  /// As in `answer="$(./guard.sh)"`. Outside quotes, the brackets separate commands anyway.
  void add_quoted_substitutions(const std::string& word, int depth) {
    // Single quotes, an escape, `$((…))` and `$(<file)` run nothing.
    static const RE2 substitution{
        R"re('[^']*'|\\.|\$\(([^()<](?:[^()]|\([^()]*\))*)\)|`([^`]*)`)re"};
    const std::size_t folders_before = folders_.size();
    re2::StringPiece rest{word};
    for (std::string bracketed, ticked;
         RE2::FindAndConsume(&rest, substitution, &bracketed, &ticked);) {
      add_shell_command(bracketed + ticked, depth);
      folders_.resize(folders_before);  // Its `cd` ends with it.
    }
  }

  void pin_module(const std::string& name) {
    const std::string path = boost::algorithm::replace_all_copy(name, ".", "/");
    pin(path + ".py", false);
    pin(path + "/__main__.py", false);
  }

  void add_assigned(const std::string& value) {
    if (looks_like_script(value)) pin(value, false);
    if (std::error_code error; is_directory(root_ / value, error))
      assigned_folders_.push_back(root_ / value);
  }

  void pin_program(const std::string& word) {
    if (word.find('/') != std::string::npos || looks_like_script(word)) pin(word, true);
  }

  void pin_matches(const std::string& pattern) {
    if (!looks_like_script(pattern)) return;
    for (const fs::path& path : expanded(folders_.back() / pattern)) pin(path, false);
  }

  static bool looks_like_script(const std::string& word) {
    static const RE2 script{R"([^\s-]\S*\.((ba|z)?sh|py|[cm]?[jt]s|rb|pl|php|lua|ps1))"};
    return RE2::FullMatch(word, script);
  }

  [[nodiscard]] bool is_executable(const std::string& word) const {
    return ::access((folders_.back() / word).c_str(), X_OK) == 0;
  }

  /// Returns whether `word` is taken for a file. One that is missing may be created later.
  bool pin(const std::string& word, bool even_if_missing) {
    bool is_file = false;
    std::vector<fs::path> folders{root_, folders_.back()};
    folders.insert(folders.end(), assigned_folders_.begin(), assigned_folders_.end());
    for (const fs::path& folder : folders) {
      std::error_code error;
      const fs::path path = folder / word;
      const bool is_wanted = is_regular_file(path, error) ||
                             (even_if_missing && folder == folders_.back() && !exists(path, error));
      if (!is_wanted) continue;
      is_file = true;
      for (const fs::path& name : {path.lexically_normal(), weakly_canonical(path, error)}) {
        const ResolvedPath resolved{root_, name};
        if (!name.empty() && resolved.inside_workspace())
          found.try_emplace(resolved.relative(), digest_of_file(name));
      }
    }
    return is_file;
  }

  fs::path root_;
  /// Where each `cd` of the command has led.
  std::vector<fs::path> folders_;
  /// What its variables hold, for `"$D/guard.sh"`.
  std::vector<fs::path> assigned_folders_;
};

/// Variables that name code for a hook's interpreter to load, each with a command that runs that.
constexpr auto code_variables = std::to_array<std::pair<const char*, const char*>>(
    {{"BASH_ENV", "sh "}, {"LD_PRELOAD", "sh "}, {"NODE_OPTIONS", "node "}, {"RUBYOPT", "ruby "}});

/// Of the scripts that were found in each folder, and of those that they load.
Fingerprint fingerprint_of(const std::map<fs::path, ScriptFinder>& finders,
                           const Workspace& workspace) {
  Fingerprint scripts;
  for (const auto& [folder, finder] : finders) {
    for (const auto& [path, digest] : finder.found) {
      scripts[(folder / path).lexically_relative(workspace.root())] = digest;
      for (const fs::path& loaded : loaded_scripts(folder / path, folder))
        scripts.try_emplace(loaded.lexically_relative(workspace.root()), digest_of_file(loaded));
    }
  }
  return scripts;
}

}  // namespace

Fingerprint named_scripts(const Settings& settings, const Workspace& workspace) {
  std::map<fs::path, ScriptFinder> finders;
  const auto start_command_in = [&](const fs::path& folder) -> ScriptFinder& {
    const fs::path& root = folder.empty() ? workspace.root() : folder;
    ScriptFinder& finder = finders.try_emplace(root, root).first->second;
    finder.start_command();
    return finder;
  };
  for (const ConfiguredHook& hook : settings.hooks) {
    const ExternalHookSpec& spec = hook.spec;
    ScriptFinder& finder = start_command_in(spec.directory);
    if (spec.type == ExternalHookSpec::Type::http) continue;
    for (const auto& [name, program] : code_variables) {
      const auto value = settings.hook_environment.find(name);
      if (value != settings.hook_environment.end())
        finder.add_shell_command(program + value->second);
    }
    if (!spec.args) {
      finder.add_shell_command(spec.target);
      continue;
    }
    Words words{spec.target};
    words.insert(words.end(), spec.args->begin(), spec.args->end());
    for (std::string& word : words)
      boost::algorithm::replace_all(word, "${CLAUDE_PROJECT_DIR}", ".");
    finder.add_words(words);
  }
  for (const Formatter& formatter : settings.formatters)
    start_command_in(formatter.folder).add_words(formatter.command);
  for (const ConfiguredServer& server : settings.servers) {
    if (server.spec.command.empty()) continue;
    Words words = server.spec.args;
    words.insert(words.begin(), server.spec.command);
    for (std::string& word : words) boost::algorithm::replace_all(word, workspace_placeholder, ".");
    start_command_in(server.folder).add_words(words);
  }
  return fingerprint_of(finders, workspace);
}

}  // namespace tenter
