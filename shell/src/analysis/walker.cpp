#include "analysis/walker.hpp"

#include <algorithm>

#include "words/limits.hpp"

namespace tenter::shell {
namespace {

/// The grammar hangs a redirect or a pipe on a whole list where bash gives it to the last command.
bool is_list(const Node& node) {
  const Node* body = node.kind == "redirected_statement" ? node.child("body") : &node;
  return body && body->kind == "list";
}

Word without_last_breaks(Word output) {
  output.text.erase(output.text.find_last_not_of('\n') + 1);
  return output;
}

}  // namespace

Walker::Walker(const Surroundings& surroundings, Analysis& analysis)
    : surroundings_{surroundings},
      analysis_{analysis},
      locator_{surroundings},
      scope_{.directory = surroundings.directory} {}

void Walker::walk_all(std::string_view code) {
  try {
    if (code.size() >= max_command_bytes) throw PastLimit{"it is longer than 128 KiB"};
    if (holds(code, '\0')) throw PastLimit{"it holds a NUL byte"};
    this->code({std::string{code}}, {});
    run_traps();
  } catch (const PastLimit& limit) {
    analysis_.problem = limit.what();
  }
}

Word Walker::code(const Word& text, const Word& input, bool may_be_no_code) {
  constexpr std::size_t cost_of_parsing = 64;
  spend(cost_of_parsing * text.text.size());
  // What stands in for the unknown may be any code.
  if (holds_any(text.text, mark::all)) doubt();
  // After one failure the answer is settled, and each further one could be slow.
  if (!analysis_.problem.empty()) return Word::unknown();
  const Override current{script_, &std::as_const(scripts_.emplace_back(text.text))};
  if (!script_->parsed() && may_be_no_code) {
    doubt();
    return Word::unknown();
  }
  if (!script_->parsed()) misread();
  return statement(script_->root(), input);
}

void Walker::run_traps() {
  for (const Word& trap : std::exchange(scope_.traps, {})) code(trap, {});
}

Word Walker::statement(const Node& node, const Word& input, const Nodes& redirects) {
  const auto level = descend(depth_, max_syntax_depth);
  spend(statement_cost + input.text.size());
  if (one_of(node.kind, "command|declaration_command|unset_command"))
    return simple_command(node, input, redirects);
  if (node.kind == "pipeline") return pipeline(node, input, redirects);
  if (node.kind == "redirected_statement") return redirected(node, input, redirects);
  if (const Nodes parts = node.children(); node.kind == "list" && parts.size() == 3) {
    Word output = statement(*parts[0], input);
    append(output, right_side(parts[1]->kind, *parts[2], redirects));
    return output;
  }
  Streams streams = redirect(redirects, input);
  if (!streams.arguments.empty()) doubt();
  for (FileUse& use : streams.files) add_file(std::move(use), scope_.directory);
  Word output = compound(node, streams.input);
  if (streams.output_taken) output = {};
  return output;
}

Word Walker::compound(const Node& node, const Word& input) {
  const std::string_view kind = node.kind;
  if (kind == "subshell") return subshell(node, input);
  if (kind == "for_statement") return for_loop(node, input);
  if (one_of(kind, "while_statement|c_style_for_statement")) return while_loop(node, input);
  if (one_of(kind, "if_statement|case_statement")) return branches(node, input);
  if (kind == "variable_assignment") {
    assign(node);
  } else if (kind == "test_command") {
    test(node);
  } else if (kind == "function_definition" && node.child("name") && node.child("body")) {
    if (node.child("redirect")) doubt();
    scope_.functions.insert_or_assign(std::string{script_->text(*node.child("name"))},
                                      Function{script_, node.child("body")});
  } else if (one_of(kind, "file_redirect|herestring_redirect")) {
    statement(Node{.kind = "program"}, input, {&node});
    return Word::unknown();  // as in $(<file)
  } else if (one_of(kind,
                    "program|compound_statement|do_group|negated_command|*_clause|case_item|"
                    "variable_assignments|ERROR")) {
    return sequence(node.children(), input);
  } else {
    Words unused;
    collect_operands(node, unused);
  }
  return {};
}

Word Walker::sequence(std::span<const Node* const> nodes, const Word& input) {
  const Override<std::optional<Scope>> own_list{certain_, {}};
  Word output;
  for (const auto* at = nodes.data(); at != nodes.data() + nodes.size(); ++at) {
    if (!(*at)->named) continue;
    std::optional<Scope> foreground;
    if (at != &nodes.back() && at[1]->kind == "&") foreground = copy_of_scope();
    append(output, statement(**at, input));
    if (certain_) scope_.merge(*std::exchange(certain_, std::nullopt));
    scope_.end_statement();
    if (foreground) scope_ = std::move(*foreground);
  }
  return output;
}

Word Walker::subshell(const Node& node, const Word& input) {
  const Override inner{scope_, copy_of_scope()};
  scope_.traps.clear();
  Word output = sequence(node.children(), input);
  run_traps();
  return output;
}

Word Walker::right_side(std::string_view operation, const Node& node, const Nodes& redirects) {
  if (operation == "&&") {
    if (!certain_) certain_ = copy_of_scope();
    return statement(node, {}, redirects);
  }
  Scope on_success = copy_of_scope();
  if (certain_) scope_.merge(*certain_);
  if (!scope_.directory_on_failure.empty()) scope_.other_directory = scope_.directory_on_failure;
  Word output = statement(node, {}, redirects);
  // After `… || exit`, the left side has succeeded.
  if (scope_.has_left) {
    on_success.directory_on_failure.clear();
    certain_.reset();
  }
  scope_.merge(on_success);
  return output;
}

Word Walker::pipeline(const Node& node, Word input, const Nodes& redirects) {
  const Nodes parts = node.children();
  for (const Node* part : parts) {
    if (!part->named) continue;
    const Nodes& own = part == parts.back() ? redirects : Nodes{};
    if (is_list(*part)) {
      input = statement(*part, input, own);
    } else {
      const Override inner{scope_, copy_of_scope()};
      input = statement(*part, input, own);
    }
  }
  return input;
}

Word Walker::redirected(const Node& node, const Word& input, const Nodes& outer) {
  const Node* body = node.child("body");
  Nodes redirects = node.children();
  std::erase(redirects, body);
  redirects.insert(redirects.end(), outer.begin(), outer.end());
  const Node nothing{.kind = "program"};
  return statement(body ? *body : nothing, input, redirects);
}

Word Walker::branches(const Node& node, const Word& input) {
  Nodes always;
  std::vector<Nodes> ways;
  bool is_exhaustive = false;
  for (const Node* part : node.children()) {
    if (one_of(part->kind, "then|elif_clause|else_clause|case_item")) ways.emplace_back();
    (ways.empty() ? always : ways.back()).push_back(part);
    is_exhaustive |= part->kind == "else_clause";
  }
  const std::string other_directory = scope_.other_directory;
  const std::string directory = scope_.directory;
  Word output = sequence(always, input);
  // A `cd` in the condition has been checked.
  if (scope_.directory != directory) scope_.other_directory = other_directory;

  const Scope before = copy_of_scope();
  std::optional<Scope> after;
  if (!is_exhaustive) after = before;
  for (const Nodes& way : ways) {
    spend(before.weight());
    scope_ = before;
    append(output, sequence(way, input));
    if (after) scope_.merge(*after);
    after = copy_of_scope();
  }
  return output;
}

Word Walker::for_loop(const Node& node, const Word& input) {
  const Node* variable = node.child("variable");
  const Node* body = node.child("body");
  if (!variable || !body) return {};
  Nodes values = node.children();
  std::erase_if(values, [](const Node* part) { return part->field != "value"; });
  const Words items = values.empty() ? scope_.find("@").value_or(Variable{{Word::unknown()}}).value
                                     : words_of(values);

  const bool had_left = scope_.has_left;
  const std::string directory = scope_.directory;
  Word output;
  for (const Word& item : items) {
    scope_.assign(std::string{script_->text(*variable)}, {item});
    append(output, statement(*body, input));
    scope_.has_left = had_left;
  }
  // A pattern makes any number of rounds.
  scope_.unsettled |= scope_.directory != directory;
  return output;
}

Word Walker::while_loop(const Node& node, const Word& input) {
  if (node.kind == "c_style_for_statement") doubt();
  const Scope before = copy_of_scope();
  Word output;
  // A second round sees what the first has changed.
  for (int round = 0; round < 2; ++round) {
    append(output, sequence(node.children(), input));
    scope_.has_left = before.has_left;
    if (!scope_.merge(before)) break;
  }
  return output;
}

Word Walker::substitute(const Node& substitution) {
  if (substitution.kind == "arithmetic_expansion") {
    // A variable in arithmetic is evaluated in turn, and can hold a substitution.
    if (script_->text(substitution).find_first_not_of("$()0123456789+-*/% ") != std::string::npos)
      doubt();
    Words unused;
    collect_operands(substitution, unused);
    return {{mark::some_name}};
  }
  const auto level = descend(commands_deep_, max_command_depth);
  const Override<std::vector<std::string>> own_names{unset_, {}};
  return without_last_breaks(subshell(substitution, Word::unknown()));
}

Word Walker::substitute(std::string code) {
  const auto level = descend(commands_deep_, max_command_depth);
  const Override<std::vector<std::string>> own_names{unset_, {}};
  const Override inner{scope_, copy_of_scope()};
  return without_last_breaks(this->code({std::move(code)}, Word::unknown()));
}

void Walker::misread() {
  analysis_.problem = "it does not parse";
}

void Walker::spend(std::size_t bytes) {
  if (bytes > max_cost - spent_) throw PastLimit{"it expands to too much"};
  spent_ += bytes;
}

Scope Walker::copy_of_scope() {
  spend(scope_.weight());
  return scope_;
}

void Walker::append(Word& output, const Word& more) {
  spend(more.text.size());
  output.text += more.text;
  output.source = std::max(output.source, more.source);
}

}  // namespace tenter::shell
