#include <algorithm>

#include "analysis/builtins.hpp"
#include "analysis/walker.hpp"
#include "programs/git.hpp"
#include "programs/outputs.hpp"
#include "words/lexing.hpp"
#include "words/limits.hpp"

namespace tenter::shell {
namespace {

bool is_word(const Node& node) {
  return one_of(node.kind,
                "word|concatenation|number|*string|*expansion|*_substitution|brace_expression|"
                "command_name|variable_name|test_operator|$");
}

/// `2`, `-` or `2-`. After `>&`, anything else names a file.
bool is_descriptor(std::string_view text) {
  if (text.ends_with('-')) text.remove_suffix(1);
  return text.find_first_not_of("0123456789") == std::string_view::npos;
}

Command command_of(Words words, const Scope& scope) {
  Command command{.directory = scope.directory, .remote = scope.remote};
  auto word = words.begin();
  for (; word + 1 != words.end() && is_assignment(word->text); ++word) {
    command.altered |= !is_harmless_variable(word->text);
    ++command.assignments;
  }
  const std::string_view name = base_name(word->text);
  command.program = name.substr(0, name.find('@', 1));  // as in `npx prisma@5`
  command.altered |= command.program != word->text;
  if (command.program == "[") command.program = "test";
  command.args.assign(word + 1, words.end());
  command.words = std::move(words);
  if (command.program == "git") skip_git_options(command);
  return command;
}

}  // namespace

Words Walker::words_of(std::span<const Node* const> nodes, Expansion kind) {
  if (nodes.empty()) return {};
  spend(nodes.back()->end - nodes.front()->begin);
  return expand(*script_, nodes.front()->begin, nodes.back()->end, kind, *this);
}

Word Walker::simple_command(const Node& node, const Word& input, Nodes redirects) {
  unset_.clear();
  Words words;
  Nodes stretch;
  const auto end_stretch = [&] {
    std::ranges::move(words_of(std::exchange(stretch, {})), std::back_inserter(words));
  };
  for (const Node* part : node.children()) {
    if (!one_of(part->kind, "variable_assignment|*_redirect|subshell")) {
      stretch.push_back(part);
      continue;
    }
    end_stretch();
    if (part->kind == "subshell") {
      subshell(*part, input);  // as in `time (…)`
    } else if (part->kind != "variable_assignment") {
      redirects.push_back(part);
    } else if (const Node* value = part->child("value"); value && value->kind == "array") {
      const std::string_view text = script_->text(*part);
      if (declares_locals(words)) scope_.make_local(std::string{text.substr(0, name_length(text))});
      assign(*part);
    } else {
      words.push_back(assignment(*part));
    }
  }
  end_stretch();

  Streams streams = redirect(redirects, input);
  std::ranges::move(streams.arguments, std::back_inserter(words));
  if (words.empty()) words.push_back({":"});
  return run(std::move(words), std::move(streams), implied_);
}

Word Walker::assignment(const Node& node) {
  const std::string_view text = script_->text(node);
  const std::size_t length = name_length(text);
  const std::string name{text.substr(0, length)};
  const std::size_t value_at = text.find('=') + 1;
  Word value = expand(*script_, node.begin + value_at, node.end, Expansion::value, *this).front();
  if (text.substr(length).starts_with("+=")) {
    value.text.insert(0, joined(copy_of_variable(name).value_or(Variable{}).value).text);
  } else if (value_at != length + 1) {
    doubt();  // an element of an array
    value.text = mark::anything;
  }
  value.text.insert(0, name + '=');
  return value;
}

void Walker::assign(const Node& node) {
  const std::string_view text = script_->text(node);
  const std::string name{text.substr(0, name_length(text))};
  const Node* value = node.child("value");
  if (!value || value->kind != "array") {
    Word word = assignment(node);
    word.text.erase(0, name.size() + 1);
    scope_.assign(name, {std::move(word)});
    return;
  }
  Words items;
  if (text.substr(name.size()).starts_with("+="))
    items = copy_of_variable(name).value_or(Variable{}).value;
  for (const Node* item : value->children()) {
    if (item->named) std::ranges::move(words_of({&item, 1}), std::back_inserter(items));
    if (script_->text(*item).starts_with('[')) doubt();
  }
  scope_.assign(name, std::move(items));
}

void Walker::test(const Node& node) {
  Words words{{"test"}};
  collect_operands(node, words);
  const auto is_arithmetic = [](const Word& word) {
    return one_of(word.text, "-eq|-ne|-lt|-le|-gt|-ge");
  };
  // Arithmetic can run what a variable holds.
  if (!script_->text(node).starts_with("[[") || std::ranges::any_of(words, is_arithmetic)) doubt();
  run(std::move(words), {}, implied_);
}

void Walker::collect_operands(const Node& node, Words& operands) {
  const auto level = descend(depth_, max_syntax_depth);
  const Node* self = &node;
  if (one_of(node.kind, "regex|extglob_pattern")) {
    words_of({&self, 1}, Expansion::document);
  } else if (one_of(node.kind, "redirected_statement|command|variable_assignment")) {
    statement(node, {});
  } else if (is_word(node) && node.kind != "arithmetic_expansion") {
    operands.push_back(words_of({&self, 1}, Expansion::value).front());
  } else {
    if (node.kind == "arithmetic_expansion") doubt();
    for (const Node* part : node.children()) collect_operands(*part, operands);
  }
}

Walker::Streams Walker::redirect(const Nodes& redirects, const Word& input) {
  Streams streams{.input = input};
  for (const Node* node : redirects) {
    if (node->kind == "file_redirect") {
      redirect_to_file(*node, streams);
    } else if (node->kind == "herestring_redirect") {
      const Node* word = node->children().back();
      streams.input = words_of({&word, 1}, Expansion::value).front();
      streams.input.text += '\n';
    }
  }
  return streams;
}

void Walker::redirect_to_file(const Node& node, Streams& streams) {
  Nodes parts = node.children();
  const Node* descriptor = node.child("descriptor");
  const std::string_view operation = parts.at(descriptor ? 1 : 0)->kind;
  const Document* document = script_->document_at(parts.at(descriptor ? 1 : 0)->begin);
  std::erase_if(parts, [](const Node* part) { return part->field != "destination"; });
  if (document && !parts.empty()) {
    streams.input = body_of(*document);
    parts.erase(parts.begin());
  }
  Words words = words_of(parts);
  if (document || operation.ends_with('-')) {
    std::ranges::move(words, std::back_inserter(streams.arguments));
    return;
  }
  if (words.empty()) return;
  std::move(words.begin() + 1, words.end(), std::back_inserter(streams.arguments));

  const Word& target = words.front();
  if (operation.size() > 1 && operation[1] == '&' && is_descriptor(target.text)) return;
  const bool reads = operation.starts_with('<');
  if (reads) {
    const bool is_piped = is_stream(target.text) && target.source != no_command;
    streams.input = is_piped ? analysis_.commands[target.source].output : Word::unknown();
  } else {
    streams.output_taken |= !descriptor || script_->text(*descriptor) == "1";
  }
  streams.files.push_back({.access = reads ? Access::read : Access::write,
                           .path = target.text,
                           .by_redirect = true,
                           .appends = operation.ends_with(">>")});
}

Word Walker::body_of(const Document& document) {
  const std::size_t size = document.end - document.begin;
  spend(size);
  if (document.is_literal) return {std::string{script_->source().substr(document.begin, size)}};
  return expand(*script_, document.begin, document.end, Expansion::document, *this).front();
}

Word Walker::run(Words words, Streams streams, bool implied) {
  const auto level = descend(commands_deep_, max_command_depth);
  if (analysis_.commands.size() >= max_commands) throw PastLimit{"it runs over 10,000 commands"};
  for (const Word& word : words) spend(4 * (sizeof(Word) + word.text.size()));
  const int index = static_cast<int>(analysis_.commands.size());
  Command& command = analysis_.commands.emplace_back(command_of(std::move(words), scope_));
  spend(command.directory.size() + input_byte_cost * streams.input.text.size());
  command.input = std::move(streams.input);
  command.unset_variables = std::exchange(unset_, {});
  command.parent = parent_;
  command.implied = implied;
  if (holds_any(command.program, mark::all) || scope_.unsettled || !scope_.other_directory.empty())
    doubt();
  for (FileUse& use : streams.files) {
    use.command = index;
    add_file(std::move(use), scope_.directory);
  }

  const IsFolder is_folder = [&](const std::string& path) {
    spend_on_lookup(command.directory, path);
    return will_be_folder(absolute_path(command.directory, path));
  };
  Behaviour behaviour = behaviour_of(command, is_folder);
  for (FileUse& use : behaviour.files) {
    use.command = index;
    add_file(std::move(use), command.directory);
  }
  Word output;
  if (const auto function = scope_.functions.find(command.program);
      function != scope_.functions.end()) {
    command.altered = true;
    output = call(Function{function->second}, command);
  }
  // Unlike the other builtins, these move or copy more than their own words.
  if (one_of(command.program, "shift|cd|pushd|popd")) spend(scope_.weight());
  apply_builtin(command, scope_, is_folder);
  for (Launch& child : behaviour.launches) append(output, launch(std::move(child), index));
  if (output.text.empty()) output = {output_of(command, surroundings_), index};
  append(command.output, output);
  command.output_taken = streams.output_taken;
  return streams.output_taken ? Word{} : output;
}

Word Walker::call(const Function& function, const Command& command) {
  const Override current{script_, function.script};
  const Override implied{implied_, false};
  const bool had_left = scope_.has_left;
  Variable parameters = std::exchange(scope_.variables["@"], {command.args});
  Scope::Hidden callers = std::exchange(scope_.hidden, {});
  Word output = statement(*function.body, command.input);
  scope_.end_function(std::move(callers));
  scope_.variables["@"] = std::move(parameters);
  scope_.has_left |= had_left;
  return output;
}

Word Walker::launch(Launch launch, int parent) {
  const Command& launcher = analysis_.commands[parent];
  const Override under{parent_, parent};
  const Override implied{implied_, launch.implied};
  std::optional<Override<Scope>> inner;
  if (!launch.in_this_shell) {
    spend(scope_.weight());
    inner.emplace(scope_, scope_.for_new_shell());
    scope_.directory = absolute_path(launcher.directory, launch.directory);
    scope_.remote |= launch.remote;
    if (launch.mounts) scope_.mounts = std::move(launch.mounts);
    scope_.variables["@"] = {std::move(launch.parameters)};
    if (launch.name) scope_.variables["0"] = {{std::move(*launch.name)}};
    for (const Word& word : std::span{launcher.words}.first(launcher.assignments))
      scope_.assign_exported(word);
  }

  const Word& input = launch.input ? *launch.input : launcher.input;
  Word output = launch.command.empty() ? code(launch.code, input, launch.may_be_no_code)
                                       : run(std::move(launch.command), {input}, launch.implied);
  if (inner) run_traps();
  return output;
}

void Walker::add_file(FileUse use, std::string_view directory) {
  if (use.path.empty() || is_stream(use.path)) return;
  spend_on_lookup(directory, use.path);
  spend(scope_.other_directory.size());
  use.remote |= scope_.remote && !scope_.mounts;
  if (scope_.mounts) {
    use.path = outside_container(absolute_path(directory, use.path), *scope_.mounts);
    if (use.path.empty()) return;
  }
  if (!scope_.other_directory.empty()) use.astray = absolute_path(scope_.other_directory, use.path);
  locator_.locate(use, directory);
  if (use.is_guess && use.found.empty()) return;
  if (use.access == Access::create) made_.insert(use.path);
  analysis_.files.push_back(std::move(use));
}

/// Each part of a path is looked up from the root, so depth costs more than length does.
void Walker::spend_on_lookup(std::string_view directory, std::string_view path) {
  constexpr std::size_t byte_cost = 32;
  const auto depth =
      static_cast<std::size_t>(std::ranges::count(directory, '/') + std::ranges::count(path, '/'));
  spend(byte_cost * (directory.size() + path.size()) + depth * depth);
}

bool Walker::will_be_folder(const std::string& path) const {
  return made_.contains(path) || locator_.is_folder(path);
}

}  // namespace tenter::shell
