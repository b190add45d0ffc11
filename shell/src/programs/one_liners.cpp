#include "programs/one_liners.hpp"

#include <algorithm>
#include <map>

#include <tenter/io/environment.hpp>

#include "words/limits.hpp"

namespace tenter::shell {
namespace {

constexpr int max_nesting = 200;
constexpr std::size_t max_value_bytes = 4096;

// Functions, by their last name.
constexpr std::string_view runs_command =
    "system|popen|Popen|run|call|check_call|check_output|getoutput|getstatusoutput|exec|execSync|"
    "execFile|execFileSync|spawn|spawnSync|execa|execaSync|shell_exec|passthru|capture2|capture3";
constexpr std::string_view runs_sql =
    "execute|executescript|exec|query|run|raw|executeRaw*|prepare|statement|unprepared|"
    "exec_query";
constexpr std::string_view removes_tree =
    "rmtree|remove_tree|rm_rf|rm_r|remove_dir|remove_entry*|removeSync|rimraf*|emptyDir*";
constexpr std::string_view removes = "remove|unlink|unlinkSync|rm|rm_f|rmSync|rmdir|rmdirSync";
constexpr std::string_view reads =
    "read_text|read_bytes|readFile|readFileSync|readTextFile*|file_get_contents|readfile|"
    "dotenv_values";
constexpr std::string_view writes =
    "write_text|write_bytes|writeFile|writeFileSync|writeTextFile*|appendFile*|file_put_contents";
constexpr std::string_view joins_paths =
    "join|joinpath|resolve|Path|Pathname|new|str|expanduser|expand_path|expandvars|abspath|"
    "realpath|normpath|glob";

/// One word, or a list's items. Empty if it is not evident.
using Value = Words;

std::string path_of(const Value& value) {
  if (value.size() != 1) return {mark::some_name};
  const std::string_view text = value[0].text;
  const std::size_t home = text.starts_with('~') ? 1 : 5;
  return one_of(text, "~|~/*|$HOME*") ? home_folder() + std::string{text.substr(home)}
                                      : std::string{text};
}

Value variable_named(std::string_view name) {
  return {name == "HOME" ? Word{home_folder()} : Word::unknown()};
}

class Reader {
 public:
  Reader(std::vector<Token> tokens, Behaviour& behaviour)
      : tokens_{std::move(tokens)}, behaviour_{behaviour} {}

  void read() {
    while (at_ < tokens_.size()) {
      const std::size_t start = at_;
      if (peek().kind == Token::Kind::name && peek(1).is("=") && !peek(2).is("=")) {
        at_ += 2;
        variables_[tokens_[start].text] = expression();
      } else {
        expression();
      }
      at_ = std::max(at_, start + 1);
    }
  }

 private:
  struct Call {
    std::string_view owner;
    std::string_view name;
    Value receiver;
    std::vector<Value> args;
    std::map<std::string, Value> keywords;

    /// The file that it is about: `Path(x).unlink()` or `unlink(x)`.
    [[nodiscard]] std::string path() const {
      return path_of(receiver.empty() && !args.empty() ? args[0] : receiver);
    }
  };

  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const {
    static const Token end{Token::Kind::symbol, ")"};
    return at_ + ahead < tokens_.size() ? tokens_[at_ + ahead] : end;
  }

  bool consume(std::string_view symbol) {
    const bool is_next = at_ < tokens_.size() && peek().is(symbol);
    at_ += is_next ? 1 : 0;
    return is_next;
  }

  Value expression() {
    const auto level = descend(depth_, max_nesting);
    Value value = term();
    while (peek().is("+") || peek().is("/")) {
      const std::string separator = tokens_[at_++].is("/") ? "/" : "";
      value = {{(path_of(value) + separator + path_of(term())).substr(0, max_value_bytes)}};
    }
    return value;
  }

  /// Up to the closing bracket. Within braces, `name: value` counts as a keyword argument too.
  void arguments(Call& call) {
    const auto level = descend(depth_, max_nesting);
    while (!consume(")") && !consume("]") && !consume("}") && at_ < tokens_.size()) {
      const std::size_t start = at_;
      if (consume("{")) {
        arguments(call);
      } else if (peek().kind == Token::Kind::name && (peek(1).is("=") || peek(1).is(":"))) {
        at_ += 2;
        call.keywords[tokens_[start].text] = expression();
      } else if (Value value = expression(); at_ != start) {
        call.args.push_back(std::move(value));
      }
      at_ = std::max(at_, start + 1);
    }
  }

  Value term() {
    const Token& first = peek();
    if (first.kind == Token::Kind::name) return chain({});
    if (first.kind != Token::Kind::symbol) {
      ++at_;
      if (first.kind == Token::Kind::command) behaviour_.launches.push_back({.code = {first.text}});
      return consume(".") ? chain({{first.text}}) : Value{{first.text}};
    }
    if (!consume("[") && !consume("(")) return {};
    Call list;
    arguments(list);
    Value items;
    for (const Value& item : list.args) items.push_back({path_of(item)});
    return consume(".") ? chain(std::move(items)) : items;
  }

  /// `a.b(c).d`
  Value chain(Value value) {
    std::string_view owner =
        at_ >= 2 && tokens_[at_ - 2].is("/") && tokens_[at_ - 1].is(".") ? "/" : "";
    do {
      if (peek().kind != Token::Kind::name) break;
      Call call{owner, tokens_[at_++].text, std::move(value)};
      bool is_called = true;
      if (consume("(") ||
          (one_of(call.name, "environ|env|ENV|_SERVER|Task") && (consume("[") || consume("{")))) {
        arguments(call);
      } else if (peek().kind == Token::Kind::string) {
        do call.args.push_back(expression());  // Ruby and Perl need no parentheses.
        while (consume(","));
      } else {
        is_called = false;
      }
      if (is_called || !call.receiver.empty()) act_on(call);
      value = value_of(call, is_called);
      owner = call.name;
    } while (consume("."));
    return value;
  }

  [[nodiscard]] Value value_of(const Call& call, bool is_called) const {
    const std::string_view name = call.name;
    if (const auto set = variables_.find(name);
        set != variables_.end() && call.owner.empty() && !is_called)
      return set->second;
    if (call.owner == "env") return variable_named(name);
    if (!call.args.empty() &&
        (call.owner == "environ" || one_of(name, "environ|env|getenv|ENV|_SERVER")))
      return variable_named(path_of(call.args[0]));
    if (one_of(name, "home|homedir")) return {{home_folder()}};
    if (one_of(name, "cwd|getcwd|pwd|__dirname")) return {{"."}};
    if (one_of(name, "mkdtemp*|mktmpdir|tmpdir|gettempdir")) return {{"/tmp/" + path_of({})}};
    if (one_of(name, "dirname|parent")) return {{call.path() + "/.."}};
    if (name == "split" && call.args.size() + call.receiver.size() == 1)
      return split({call.path()});
    if (!one_of(name, joins_paths)) return {};
    Words parts = call.receiver;
    for (const Value& arg : call.args) parts.push_back({path_of(arg)});
    if (parts.empty()) return {};
    const std::string path = joined(parts, "/").text.substr(0, max_value_bytes);
    return {{name == "glob" ? as_pattern(path) : path}};
  }

  void act_on(const Call& call) {
    const std::string_view name = call.name;
    const bool on_files = one_of(call.owner, "File|IO");
    if (one_of(name, removes_tree) || call.owner == "rimraf") {
      behaviour_.add(Access::remove, call.path(), true);
    } else if (one_of(name, removes) &&
               (name != "remove" || one_of(call.owner, "os|fs|fse|Deno|FileUtils"))) {
      behaviour_.add(Access::remove, call.path(), call.keywords.contains("recursive"));
    } else if (one_of(name, reads) || (on_files && one_of(name, "read|readlines"))) {
      behaviour_.add(Access::read, call.path());
    } else if (one_of(name, writes) || (on_files && name == "write")) {
      behaviour_.add(Access::write, call.path());
    } else if (one_of(name, "open|fopen")) {
      behaviour_.add(holds_any(mode_of(call), "wax+") ? Access::write : Access::read, call.path());
    } else if (!call.args.empty() && !call.args[0].empty() && !launch_task(call)) {
      // A regular expression has an `exec` too.
      if (one_of(name, runs_command) && call.owner != "/") launch(call);
      if (one_of(name, runs_sql))
        behaviour_.launches.push_back(
            {.command = {{std::string{embedded_sql_client}}, call.args[0][0]}});
    }
  }

  static std::string mode_of(const Call& call) {
    if (const auto mode = call.keywords.find("mode"); mode != call.keywords.end())
      return path_of(mode->second);
    const std::size_t place = call.receiver.empty() ? 1 : 0;
    return place < call.args.size() ? path_of(call.args[place]) : "";
  }

  /// A framework's own command, called from code. Returns whether it is one.
  bool launch_task(const Call& call) {
    Words words;
    if (one_of(call.name, "call|queue") && one_of(call.owner, "Artisan|app|make|kernel")) {
      words = split({"artisan " + call.args[0][0].text});
    } else if (call.name == "call_command") {
      words = {{"manage.py"}};
      for (const Value& arg : call.args) words.push_back({path_of(arg)});
    } else if (call.name == "Task" && call.owner == "Rake") {
      words = {{"rake"}, call.args[0][0]};
    } else if (one_of(call.name, "run|rerun") && call.owner == "Task") {
      words = {{"mix"}, call.args[0][0]};
    } else {
      return false;
    }
    behaviour_.launches.push_back({.command = std::move(words), .input = Word{}});
    return true;
  }

  void launch(const Call& call) {
    Words words;
    for (const Value& arg : call.args) words.insert(words.end(), arg.begin(), arg.end());
    Launch launch{.input = Word{}};
    if (const auto folder = call.keywords.find("cwd"); folder != call.keywords.end())
      launch.directory = path_of(folder->second);
    if (call.args[0].size() > 1 || (words.size() > 1 && !holds(words[0].text, ' '))) {
      launch.command = std::move(words);
    } else {
      launch.code = std::move(words[0]);
      launch.may_be_no_code = true;
    }
    behaviour_.launches.push_back(std::move(launch));
  }

  std::vector<Token> tokens_;
  Behaviour& behaviour_;
  std::size_t at_ = 0;
  int depth_ = 0;
  std::map<std::string, Value, std::less<>> variables_;
};

}  // namespace

void read_one_liner(std::string_view code, Language language, Behaviour& behaviour) {
  Reader{tokens_of(as_written(code), language), behaviour}.read();
}

}  // namespace tenter::shell
